#include "model/gguf.hpp"

#include <sys/stat.h>

#include <bit>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "model/header_reader.hpp"
#include "model/tensor_type.hpp"

namespace tenure::model {
namespace {

constexpr std::string_view kMagic = "GGUF";
constexpr uint64_t kMaxText = 1024;
constexpr uint64_t kMaxKeptItems = 1024;
constexpr uint64_t kMaxModelBytes = uint64_t{1} << 50;
constexpr uint64_t kMaxParts = 65'535;
constexpr uint64_t kLeastKeyBytes = 13;
constexpr uint64_t kLeastTensorBytes = 24;

enum class Kind { kUnsigned, kSigned, kFloat, kString, kArray };

struct ValueType {
  Kind kind;
  uint32_t bytes;  // at least, for a string or an array
};

// Indexed by the format's number for the type.
constexpr ValueType kValueTypes[] = {
    {Kind::kUnsigned, 1}, {Kind::kSigned, 1}, {Kind::kUnsigned, 2}, {Kind::kSigned, 2}, {Kind::kUnsigned, 4},
    {Kind::kSigned, 4},   {Kind::kFloat, 4},  {Kind::kUnsigned, 1}, {Kind::kString, 8}, {Kind::kArray, 12},
    {Kind::kUnsigned, 8}, {Kind::kSigned, 8}, {Kind::kFloat, 8},
};

ValueType read_value_type(HeaderReader& reader) {
  const uint64_t id = reader.integer(4);
  if (id >= std::size(kValueTypes)) reader.reject(reader.offset() - 4, strf("{} is not a type of value", id));
  return kValueTypes[id];
}

std::string read_name(HeaderReader& reader) {
  const uint64_t length = reader.count(1, "bytes of name");
  if (length > kMaxText)
    reader.reject(reader.offset() - 8, strf("a name of {} bytes; the limit is {}", length, kMaxText));
  return std::string(reader.take(length));
}

std::optional<uint64_t> whole_number(uint64_t bits, ValueType type) {
  const bool negative = type.kind == Kind::kSigned && bits >> (8 * type.bytes - 1) != 0;
  if (negative || type.kind == Kind::kFloat) return std::nullopt;
  return bits;
}

void read_array(HeaderReader& reader, GgufValue& value) {
  const ValueType type = read_value_type(reader);
  if (type.kind == Kind::kArray) reader.reject(reader.offset() - 4, "an array of arrays, which llama.cpp cannot load");
  const uint64_t items = reader.count(type.bytes, "items");
  if (type.kind == Kind::kString) {
    for (uint64_t item = 0; item < items; ++item) reader.skip(reader.count(1, "bytes of text"));
  } else if (items > kMaxKeptItems) {
    reader.skip(items * type.bytes);
  } else {
    for (uint64_t item = 0; item < items; ++item) {
      const std::optional<uint64_t> number = whole_number(reader.integer(type.bytes), type);
      if (item == 0) value.number = number;
      if (number && *number <= UINT32_MAX) value.items.push_back(static_cast<uint32_t>(*number));
    }
    if (value.items.size() != items) value = {.offset = value.offset};
  }
}

void read_key(HeaderReader& reader, Gguf& gguf) {
  GgufValue value{.offset = reader.offset()};
  const std::string key = read_name(reader);
  reader.now_reading("key " + key);
  const ValueType type = read_value_type(reader);
  if (type.kind == Kind::kArray) {
    read_array(reader, value);
  } else if (type.kind == Kind::kString) {
    const uint64_t length = reader.count(1, "bytes of text");
    if (length <= kMaxText) {
      value.text = reader.take(length);
    } else {
      reader.skip(length);
    }
  } else {
    const uint64_t bits = reader.integer(type.bytes);
    value.number = whole_number(bits, type);
    if (type.kind == Kind::kFloat) {
      value.real = type.bytes == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
    }
  }
  if (!gguf.values.emplace(key, value).second) reader.reject(value.offset, "it appears twice");
}

// Returns where its data ends. As in llama.cpp, each tensor's data must follow the one before.
uint64_t read_tensor(HeaderReader& reader, Gguf& gguf, uint64_t expected_start) {
  GgufTensor tensor{.offset = reader.offset()};
  const std::string name = read_name(reader);
  reader.now_reading("tensor " + name);
  const uint64_t rank = reader.integer(4);
  if (rank > tensor.extents.size()) reader.reject(reader.offset() - 4, strf("{} dimensions; the most is 4", rank));
  uint64_t elements = 1;
  for (uint64_t axis = 0; axis < rank; ++axis) {
    tensor.extents[axis] = reader.integer(8);
    if (__builtin_mul_overflow(elements, tensor.extents[axis], &elements) || elements > kMaxModelBytes) {
      reader.reject(reader.offset() - 8, strf("a dimension of {} overflows its size", tensor.extents[axis]));
    }
  }
  const auto type_id = static_cast<uint32_t>(reader.integer(4));
  const TensorType* type = type_with_id(type_id);
  if (!type) reader.reject(reader.offset() - 4, strf("element type {} is unknown, so its size is too", type_id));
  if (tensor.extents[0] % type->block_elements != 0) {
    reader.reject(tensor.offset, strf("a row of {} is not whole blocks of {}", tensor.extents[0], type->name));
  }
  const uint64_t start = reader.integer(8);
  if (start != expected_start) {
    reader.reject(reader.offset() - 8,
                  strf("its data starts at {}, but the tensors before it end at {}", start, expected_start));
  }
  tensor.bytes = type->bytes(elements);
  gguf.tensor_bytes += tensor.bytes;
  if (gguf.tensor_bytes > kMaxModelBytes) reader.reject(tensor.offset, "the tensors pass the limit of 1 PiB");
  if (!gguf.tensors.emplace(name, tensor).second) reader.reject(tensor.offset, "it appears twice");
  return start + tensor.bytes;
}

void read_magic_and_version(HeaderReader& reader) {
  if (reader.take(kMagic.size()) != kMagic) reader.reject(0, "not a GGUF file: it does not start with \"GGUF\"");
  const uint64_t version = reader.integer(4);
  if (version != 0 && version % 0x10000 == 0) reader.reject(4, "a big-endian GGUF file, which this machine cannot run");
  if (version != 2 && version != 3) reader.reject(4, strf("GGUF version {}; only 2 and 3 can be read", version));
}

uint64_t read_count(HeaderReader& reader, uint64_t item_bytes, std::string_view items, uint64_t most) {
  const uint64_t count = reader.count(item_bytes, items);
  if (count > most) {
    reader.reject(reader.offset() - 8, strf("{} {}; the limit is {}", with_commas(count), items, with_commas(most)));
  }
  return count;
}

// Returns how many tensors follow.
uint64_t read_keys(HeaderReader& reader, Gguf& gguf) {
  read_magic_and_version(reader);
  const uint64_t tensors = read_count(reader, kLeastTensorBytes, "tensors", kMaxTensors);
  const uint64_t keys = read_count(reader, kLeastKeyBytes, "keys", kMaxKeys);
  for (uint64_t key = 0; key < keys; ++key) {
    reader.now_reading(strf("key {} of {}", key + 1, keys));
    read_key(reader, gguf);
  }
  gguf.tensors_offset = reader.offset();
  return tensors;
}

Gguf read_one_file(const std::string& path) {
  Gguf gguf{.paths = {{0, path}}};
  HeaderReader reader(path);
  const uint64_t tensors = read_keys(reader, gguf);
  const uint64_t alignment = gguf.number("general.alignment", 1, kGiB, 32);
  if (!std::has_single_bit(alignment)) {
    gguf.reject(gguf.value("general.alignment")->offset, strf("the alignment, {}, is not a power of 2", alignment));
  }
  uint64_t data_bytes = 0;
  for (uint64_t tensor = 0; tensor < tensors; ++tensor) {
    reader.now_reading(strf("tensor {} of {}", tensor + 1, tensors));
    data_bytes = read_tensor(reader, gguf, next_multiple(data_bytes, alignment));
  }
  const uint64_t end = next_multiple(reader.offset(), alignment) + data_bytes;
  if (tensors > 0 && end > reader.file_size()) gguf.missing_bytes = end - reader.file_size();
  return gguf;
}

std::string part_suffix(uint64_t part, uint64_t parts) { return strf("-{:05}-of-{:05}.gguf", part + 1, parts); }

Gguf read_part(const std::string& stem, uint32_t part, uint64_t parts) {
  Gguf gguf = read_one_file(stem + part_suffix(part, parts));
  gguf.number("split.no", part, part);
  gguf.number("split.count", parts, parts);
  return gguf;
}

void append(Gguf& whole, const Gguf& more, uint32_t part) {
  whole.paths[part] = more.paths.at(0);
  for (auto [name, tensor] : more.tensors) {
    tensor.part = part;
    if (!whole.tensors.emplace(name, tensor).second)
      more.reject(tensor.offset, strf("tensor {} is in two parts", name));
  }
  whole.tensor_bytes += more.tensor_bytes;
  whole.missing_bytes += more.missing_bytes;
  if (whole.tensors.size() > kMaxTensors || whole.tensor_bytes > kMaxModelBytes) {
    more.reject(more.tensors_offset, strf("the parts pass the limit of {} tensors or 1 PiB", with_commas(kMaxTensors)));
  }
}

}  // namespace

const GgufValue* Gguf::value(std::string_view key) const {
  const auto found = values.find(key);
  return found == values.end() ? nullptr : &found->second;
}

const GgufTensor* Gguf::tensor(std::string_view name) const {
  const auto found = tensors.find(name);
  return found == tensors.end() ? nullptr : &found->second;
}

uint64_t Gguf::number(std::string_view key, uint64_t least, uint64_t most, std::optional<uint64_t> fallback) const {
  const GgufValue* found = value(key);
  if (!found && fallback) return *fallback;
  if (!found) reject(tensors_offset, strf("the keys end here, without {}", key));
  if (found->number && *found->number >= least && *found->number <= most) return *found->number;
  reject(found->offset, strf("key {} is {}, and must be {}", key,
                             found->number ? with_commas(*found->number) : "negative or not a whole number",
                             least == most ? with_commas(least) : strf("from {} to {}", least, with_commas(most))));
}

void Gguf::reject(uint64_t offset, std::string_view cause, uint32_t part) const {
  reject_at(paths.at(part), offset, cause);
}

bool looks_like_gguf(const std::string& path) {
  if (lower_case(path).ends_with(".gguf")) return true;
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && read_file(path, kMagic.size()) == kMagic;
}

Gguf read_gguf_keys(const std::string& path) {
  Gguf gguf{.paths = {{0, path}}};
  HeaderReader reader(path);
  read_keys(reader, gguf);
  return gguf;
}

Gguf read_gguf(const std::string& path) {
  Gguf given = read_one_file(path);
  const uint64_t parts = given.number("split.count", 0, kMaxParts, 1);
  if (parts <= 1) return given;

  const uint64_t given_part = given.number("split.no", 0, parts - 1);
  const std::string suffix = part_suffix(given_part, parts);
  if (!path.ends_with(suffix)) {
    given.reject(
        given.value("split.count")->offset,
        strf("this is part {} of {}; to find the others, its name must end in {}", given_part + 1, parts, suffix));
  }
  const std::string stem = path.substr(0, path.size() - suffix.size());
  Gguf whole = given_part == 0 ? std::move(given) : read_part(stem, 0, parts);
  uint64_t key_bytes = whole.tensors_offset;
  for (uint32_t part = 1; part < parts; ++part) {
    const Gguf more = read_part(stem, part, parts);
    key_bytes += more.tensors_offset;
    if (key_bytes > kMaxHeaderBytes) {
      more.reject(more.tensors_offset, strf("the parts pass the limit of {} MiB on a header", kMaxHeaderBytes / kMiB));
    }
    append(whole, more, part);
  }
  whole.number("split.tensors.count", whole.tensors.size(), whole.tensors.size(), whole.tensors.size());
  return whole;
}

}  // namespace tenure::model
