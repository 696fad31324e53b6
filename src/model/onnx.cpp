#include "model/onnx.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <filesystem>
#include <protozero/pbf_reader.hpp>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "model/header_reader.hpp"

namespace tenure::model {
namespace {

namespace fs = std::filesystem;
using Wire = protozero::pbf_wire_type;

constexpr uint64_t kMaxFileBytes = 2 * kGiB;  // protobuf's own limit
constexpr uint64_t kMaxFields = 8'000'000;
constexpr uint64_t kMaxItems = 1'500'000;  // nodes, tensors, names and attributes
constexpr uint64_t kMaxExternalFiles = 20'000;
constexpr size_t kMaxInputs = 4096;
constexpr int kMaxDepth = 32;
constexpr size_t kMaxName = 4096;
constexpr size_t kMaxKeptValues = 64;

struct TypeInfo {
  std::string_view name;
  uint64_t bits;
};
constexpr TypeInfo kTypes[] = {
    {"", 0},
    {"float32", 32},
    {"uint8", 8},
    {"int8", 8},
    {"uint16", 16},
    {"int16", 16},
    {"int32", 32},
    {"int64", 64},
    {"string", 256},
    {"bool", 8},
    {"float16", 16},
    {"float64", 64},
    {"uint32", 32},
    {"uint64", 64},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"float8e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
};

class Mapping {
 public:
  explicit Mapping(const std::string& path) {
    const uint64_t size = HeaderReader(path).file_size();
    if (size == 0) reject_at(path, 0, "the file is empty");
    if (size > kMaxFileBytes) reject_at(path, 0, "an ONNX file cannot pass 2 GiB; larger weights go in external data");
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start == MAP_FAILED) throw InputError(strf("cannot map {}: {}", printable(path), errno_text(errno)));
    bytes_ = {static_cast<const char*>(start), size};
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// A number of any width, or the bytes of a text, a packed list or a message.
struct Field {
  uint32_t tag = 0;
  Wire wire = Wire::unknown;
  uint64_t number = 0;
  std::string_view bytes;

  bool is(uint32_t wanted) const { return tag == wanted && wire == Wire::length_delimited; }
};

bool is_within(const fs::path& folder, const fs::path& file) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path), mapping_(path) {}

  Onnx read() && {
    const std::string_view file = mapping_.bytes();
    if (file.starts_with("version "))
      reject(file, "not an ONNX file: this is a Git LFS pointer; fetch the file itself");
    bool has_graph = false;
    each(file, [&](const Field& field) {
      if (field.is(7)) read_graph(field.bytes, 0);
      has_graph |= field.is(7);
    });
    if (!has_graph || model_.outputs.empty()) reject(file, "not an ONNX model: it has no graph with an output");
    std::erase_if(model_.inputs, [&](const OnnxInput& input) { return model_.weights.contains(input.name); });
    if (model_.inputs.size() > kMaxInputs) reject(file, strf("the graph passes the limit of {} inputs", kMaxInputs));
    return std::move(model_);
  }

 private:
  [[noreturn]] void reject(std::string_view place, std::string_view cause) const {
    reject_at(path_, place.data() - mapping_.bytes().data(), cause);
  }

  void count_item(std::string_view place) {
    if (++items_ > kMaxItems) reject(place, strf("the graph passes the limit of {} items", with_commas(kMaxItems)));
  }

  template <class Visit>
  void each(std::string_view message, const Visit& visit) {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader) {
      const std::string_view place = message.substr(message.size() - reader.length());
      if (++fields_ > kMaxFields)
        reject(place, strf("the file passes the limit of {} fields", with_commas(kMaxFields)));
      Field field{.bytes = place.substr(0, 0)};
      try {
        reader.next();
        field.tag = reader.tag();
        field.wire = reader.wire_type();
        if (field.wire == Wire::length_delimited) {
          const protozero::data_view view = reader.get_view();
          field.bytes = {view.data(), view.size()};
        } else if (field.wire == Wire::varint) {
          field.number = reader.get_uint64();
        } else {
          field.number = field.wire == Wire::fixed32 ? reader.get_fixed32() : reader.get_fixed64();
        }
      } catch (const protozero::end_of_buffer_exception&) {
        reject(place, strf("a field runs past offset {}, where it must end: the file is cut off or corrupt",
                           message.end() - mapping_.bytes().begin()));
      } catch (const protozero::exception&) {
        reject(place, "not an ONNX file, or a corrupt one: this is no protobuf field");
      }
      visit(field);
    }
  }

  std::string name_in(const Field& field) {
    count_item(field.bytes);
    if (field.bytes.size() > kMaxName) reject(field.bytes, strf("a name passes the limit of {} bytes", kMaxName));
    return std::string(field.bytes);
  }

  // A list's items may come one to a field, or packed. Only the first `most` are kept.
  template <class Number>
  void append_integers(const Field& field, std::vector<Number>& list, size_t most) const {
    if (field.wire == Wire::varint && list.size() < most) {
      list.push_back(static_cast<Number>(static_cast<int64_t>(field.number)));
    }
    try {
      const char* end = field.bytes.end();
      for (const char* at = field.bytes.begin(); at != end && list.size() < most;) {
        list.push_back(static_cast<Number>(static_cast<int64_t>(protozero::decode_varint(&at, end))));
      }
    } catch (const protozero::exception&) {
      reject(field.bytes, "a list of numbers is corrupt");
    }
  }

  template <class Stored>
  static void append_fixed(std::string_view bytes, std::vector<double>& list) {
    for (; bytes.size() >= sizeof(Stored) && list.size() <= kMaxKeptValues; bytes.remove_prefix(sizeof(Stored))) {
      Stored value;
      bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
      list.push_back(static_cast<double>(value));
    }
  }

  static void append_floats(const Field& field, std::vector<double>& list) {
    if (field.wire == Wire::fixed32 && list.size() <= kMaxKeptValues) {
      list.push_back(std::bit_cast<float>(static_cast<uint32_t>(field.number)));
    }
    append_fixed<float>(field.bytes, list);
  }

  // Links are followed, as in Hugging Face's cache, so long as the data lies beside the model or its link's target.
  uint64_t external_file_size(const std::string& location, std::string_view place) {
    if (const auto known = external_sizes_.find(location); known != external_sizes_.end()) return known->second;
    if (external_sizes_.size() == kMaxExternalFiles) {
      reject(place, strf("the external data passes the limit of {} files", with_commas(kMaxExternalFiles)));
    }
    const fs::path relative = fs::path(location).lexically_normal();
    const auto refuse = [&] { reject(place, strf("external data at '{}' leads out of the model's folder", location)); };
    if (location.empty() || location.find('\0') != std::string::npos) reject(place, "external data has no file name");
    if (relative.is_absolute() || *relative.begin() == "..") refuse();
    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(path_, error).parent_path(), error);
    const fs::path file = fs::weakly_canonical(folder / location, error);
    if (!error && !is_within(folder, file) && !is_within(fs::weakly_canonical(path_, error).parent_path(), file)) {
      refuse();
    }
    const uint64_t size = fs::file_size(file, error);
    return external_sizes_[location] = error ? 0 : size;
  }

  void read_external(const std::map<std::string, std::string>& entries, uint64_t bytes, std::string_view place) {
    const auto text = [&](const char* key) { return entries.contains(key) ? entries.at(key) : std::string(); };
    const auto number = [&](const char* key, uint64_t usual) {
      const std::string digits = text(key);
      const char* end = digits.data() + digits.size();
      if (!digits.empty() && (std::from_chars(digits.data(), end, usual).ptr != end || usual > kMaxOnnxBytes)) {
        reject(place, strf("the {} of external data is '{}'", key, digits));
      }
      return usual;
    };
    const uint64_t size = external_file_size(text("location"), place);
    const uint64_t length = number("length", bytes);
    if (length != bytes && length != 0) {
      reject(place, strf("external data of {} bytes, but the tensor's shape makes it {}", length, bytes));
    }
    const uint64_t end = number("offset", 0) + bytes;
    model_.external_bytes += bytes;
    model_.missing_bytes += std::min(bytes, saturating_sub(end, size));
  }

  std::pair<std::string, OnnxTensor> read_tensor(std::string_view message) {
    std::string name;
    OnnxTensor tensor;
    std::optional<std::string_view> raw;
    std::map<std::string, std::string> external;
    bool is_external = false;
    uint64_t listed_bytes = 0;
    count_item(message);
    each(message, [&](const Field& field) {
      if (field.tag == 1) append_integers(field, tensor.dimensions, kMaxOnnxRank + 1);
      if (field.tag == 2) tensor.type = static_cast<int>(std::min<uint64_t>(field.number, INT32_MAX));
      if (field.tag == 4) append_floats(field, tensor.values);
      if (field.tag == 5 || field.tag == 7) append_integers(field, tensor.values, kMaxKeptValues + 1);
      if ((field.tag >= 4 && field.tag <= 7) || field.tag == 10 || field.tag == 11) {
        listed_bytes += std::max<uint64_t>(field.bytes.size(), 1);
      }
      if (field.is(8)) name = name_in(field);
      if (field.is(9)) raw = field.bytes;
      if (field.tag == 14) is_external = field.number == 1;
      if (!field.is(13)) return;
      std::string entry[2];
      each(field.bytes, [&](const Field& part) {
        if (part.is(1) || part.is(2)) entry[part.tag - 1] = name_in(part);
      });
      external[entry[0]] = entry[1];
    });
    if (onnx_type_bits(tensor.type) == 0) {
      reject(message, strf("tensor {}: element type {} is unknown, so its size is too", name, tensor.type));
    }
    const std::optional<uint64_t> bytes = onnx_bytes(tensor.type, tensor.dimensions);
    model_.weight_bytes += bytes.value_or(0);
    if (!bytes || model_.weight_bytes > kMaxOnnxBytes) {
      reject(message, strf("tensor {}: its shape is negative, or passes the limit of 1 PiB or {} dimensions", name,
                           kMaxOnnxRank));
    }
    if (is_external) {
      read_external(external, *bytes, message);
    } else if (raw ? raw->size() != *bytes : *bytes > listed_bytes * 32) {
      reject(message, strf("tensor {} has {} bytes of data, but its shape makes it {}", name,
                           raw ? raw->size() : listed_bytes, *bytes));
    }
    model_.bytes_by_type[std::string(onnx_type_name(tensor.type))] += *bytes;
    model_.largest_weight = std::max(model_.largest_weight, *bytes);
    if (raw && *bytes <= 8 * kMaxKeptValues) keep_values(*raw, tensor);
    if (tensor.values.size() > kMaxKeptValues || tensor.type == kOnnxHalf) tensor.values = {};
    return {std::move(name), std::move(tensor)};
  }

  static void keep_values(std::string_view raw, OnnxTensor& tensor) {
    if (tensor.type == kOnnxFloat) append_fixed<float>(raw, tensor.values);
    if (tensor.type == kOnnxDouble) append_fixed<double>(raw, tensor.values);
    if (tensor.type == kOnnxInt64) append_fixed<int64_t>(raw, tensor.values);
    if (tensor.type == kOnnxInt32) append_fixed<int32_t>(raw, tensor.values);
    if (tensor.type == kOnnxBool) append_fixed<uint8_t>(raw, tensor.values);
  }

  // ONNX Runtime makes it dense as it loads.
  void read_sparse_tensor(std::string_view message) {
    std::pair<std::string, OnnxTensor> named;
    Dimensions dense;
    each(message, [&](const Field& field) {
      if (field.is(1)) named = read_tensor(field.bytes);
      if (field.tag == 3) append_integers(field, dense, kMaxOnnxRank + 1);
    });
    const int type = named.second.type;
    const std::optional<uint64_t> bytes = onnx_bytes(type, dense);
    const uint64_t stored = onnx_bytes(type, named.second.dimensions).value_or(0);
    if (!bytes || *bytes < stored || model_.weight_bytes + *bytes > kMaxOnnxBytes) {
      reject(message, strf("sparse tensor {}: its shape does not hold its values, or passes 1 PiB", named.first));
    }
    model_.weight_bytes += *bytes - stored;
    model_.bytes_by_type[std::string(onnx_type_name(type))] += *bytes - stored;
    model_.weights[named.first] = {type, dense};
  }

  void read_attribute(std::string_view message, OnnxNode& node, int depth) {
    std::string name;
    OnnxAttribute attribute;
    count_item(message);
    each(message, [&](const Field& field) {
      if (field.is(1)) name = name_in(field);
      if (field.tag == 2 || field.tag == 7) append_floats(field, attribute.numbers);
      if (field.tag == 3 || field.tag == 8) append_integers(field, attribute.numbers, kMaxKeptValues);
      if (field.is(4)) attribute.text = field.bytes.substr(0, kMaxKeptValues);
      if (field.is(5) || field.is(10)) attribute.tensor = read_tensor(field.bytes).second;
      if (field.is(6) || field.is(11)) read_graph(field.bytes, depth + 1);
    });
    node.attributes[name] = std::move(attribute);
  }

  OnnxNode read_node(std::string_view message, int depth) {
    OnnxNode node;
    count_item(message);
    each(message, [&](const Field& field) {
      if (field.is(1)) node.inputs.push_back(name_in(field));
      if (field.is(2)) node.outputs.push_back(name_in(field));
      if (field.is(4)) node.kind = name_in(field);
      if (field.is(5)) read_attribute(field.bytes, node, depth);
    });
    return node;
  }

  void read_dimension(std::string_view message, OnnxInput& input) {
    if (input.dimensions.size() == kMaxOnnxRank) {
      reject(message, strf("an input passes the limit of {} dimensions", kMaxOnnxRank));
    }
    int64_t& length = input.dimensions.emplace_back(-1);
    std::string& name = input.names.emplace_back();
    each(message, [&](const Field& field) {
      if (field.tag == 1) length = std::max<int64_t>(static_cast<int64_t>(field.number), -1);
      if (field.is(2)) name = name_in(field);
    });
  }

  OnnxInput read_value(std::string_view message) {
    OnnxInput input;
    const auto read_tensor_type = [&](const Field& field) {
      if (field.tag == 1) input.type = static_cast<int>(std::min<uint64_t>(field.number, INT32_MAX));
      if (!field.is(2)) return;
      input.ranked = true;
      each(field.bytes, [&](const Field& dimension) {
        if (dimension.is(1)) read_dimension(dimension.bytes, input);
      });
    };
    count_item(message);
    each(message, [&](const Field& field) {
      if (field.is(1)) input.name = name_in(field);
      if (!field.is(2)) return;
      each(field.bytes, [&](const Field& type) {
        if (type.is(1)) each(type.bytes, read_tensor_type);
      });
    });
    return input;
  }

  // Of the graphs inside If, Loop and Scan, only the weights are kept.
  void read_graph(std::string_view message, int depth) {
    if (depth > kMaxDepth) reject(message, strf("graphs are nested past the limit of {}", kMaxDepth));
    each(message, [&](const Field& field) {
      if (field.is(1)) {
        OnnxNode node = read_node(field.bytes, depth);
        if (depth == 0) model_.nodes.push_back(std::move(node));
      } else if (field.is(5)) {
        auto named = read_tensor(field.bytes);
        if (depth == 0) model_.weights.insert(std::move(named));
      } else if (field.is(15)) {
        read_sparse_tensor(field.bytes);
      } else if (depth == 0 && field.is(11)) {
        model_.inputs.push_back(read_value(field.bytes));
      } else if (depth == 0 && field.is(12)) {
        model_.outputs.push_back(read_value(field.bytes).name);
      }
    });
  }

  const std::string& path_;
  Mapping mapping_;
  Onnx model_;
  std::map<std::string, uint64_t> external_sizes_;
  uint64_t fields_ = 0;
  uint64_t items_ = 0;
};

const TypeInfo& type_info(int type) { return kTypes[type > 0 && type < std::ssize(kTypes) ? type : 0]; }

}  // namespace

std::string_view onnx_type_name(int type) { return type_info(type).name; }
uint64_t onnx_type_bits(int type) { return type_info(type).bits; }

std::optional<uint64_t> onnx_bytes(int type, const Dimensions& dimensions) {
  if (dimensions.size() > kMaxOnnxRank) return std::nullopt;
  // An empty side must not hide how long the others are.
  uint64_t bits = std::max<uint64_t>(onnx_type_bits(type), 1);
  for (const int64_t length : dimensions) {
    if (length < 0 || __builtin_mul_overflow(bits, std::max<int64_t>(length, 1), &bits) || bits / 8 > kMaxOnnxBytes) {
      return std::nullopt;
    }
  }
  return std::ranges::count(dimensions, 0) > 0 ? 0 : (bits + 7) / 8;
}

bool looks_like_onnx(const std::string& path) {
  if (lower_case(path).ends_with(".onnx")) return true;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  // The version of the format, and then a producer's name or the graph.
  const std::string start = read_file(path, 3).value_or("");
  return start.size() == 3 && start[0] == '\x08' && start[1] > 0 && start[1] < 32 &&
         (start[2] == '\x12' || start[2] == '\x3a');
}

Onnx read_onnx(const std::string& path) { return Reader(path).read(); }

}  // namespace tenure::model
