#include "model/safetensors.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "model/header_reader.hpp"
#include "model/json_file.hpp"

namespace tenure::model {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxBytes = uint64_t{1} << 50;
constexpr size_t kMaxTensors = 1'000'000;
constexpr size_t kMaxShards = 4096;
constexpr std::string_view kSuffix = ".safetensors";

constexpr ElementType kElementTypes[] = {
    {"F32", "float32", 32, true},
    {"F16", "float16", 16, true},
    {"BF16", "bfloat16", 16, true},
    {"F64", "float64", 64, true},
    {"F8_E4M3", "float8_e4m3fn", 8},
    {"F8_E5M2", "float8_e5m2", 8},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz", 8},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz", 8},
    {"F8_E8M0", "float8_e8m0fnu", 8},
    {"F6_E2M3", "float6_e2m3", 6},
    {"F6_E3M2", "float6_e3m2", 6},
    {"F4", "float4", 4},
    {"C64", "complex64", 64},
    {"BOOL", "bool", 8},
    {"U8", "uint8", 8},
    {"I8", "int8", 8},
    {"U16", "uint16", 16},
    {"I16", "int16", 16},
    {"U32", "uint32", 32},
    {"I32", "int32", 32},
    {"U64", "uint64", 64},
    {"I64", "int64", 64},
};

class CheckpointReader {
 public:
  void read_file(const std::string& path) {
    HeaderReader reader(path);
    reader.now_reading("the header's length");
    if (reader.file_size() >= 8 && HeaderReader(path).take(8) == "version ") {
      reject_at(path, 0, "not a safetensors file: this is a Git LFS pointer; fetch the file itself");
    }
    const uint64_t length = reader.count(1, "bytes");
    header_bytes_ += length;
    if (header_bytes_ > kMaxHeaderBytes) {
      reader.reject(0, strf("the shards pass the limit of {} MiB on a header", kMaxHeaderBytes / kMiB));
    }
    const JsonFile header(path, 8, length);
    std::vector<std::tuple<uint64_t, uint64_t, const std::string*>> ranges;
    for (auto entry = header.root().begin(); entry != header.root().end(); ++entry) {
      if (entry.key() == "__metadata__") continue;
      const auto [start, end] = read_tensor(header, entry.key(), entry.value());
      ranges.emplace_back(start, end, &entry.key());
    }
    std::ranges::sort(ranges);
    uint64_t data_end = 0;
    for (const auto& [start, end, name] : ranges) {
      if (start != data_end) {
        header.reject(*name, strf("tensor {} starts at {}, but those before it end at {}", *name, start, data_end));
      }
      data_end = end;
    }
    checkpoint.missing_bytes += saturating_sub(data_end, reader.file_size() - 8 - length);
    ++checkpoint.files;
  }

  void read_index(const fs::path& path) {
    const JsonFile index(path);
    const auto map = index.root().find("weight_map");
    if (map == index.root().end() || !map->is_object()) index.reject("weight_map", "the index has no weight_map");
    std::set<std::string> shards;
    for (const auto& [tensor, shard] : map->items()) {
      const fs::path name = shard.is_string() ? fs::path(shard.get<std::string>()).lexically_normal() : "";
      if (name.empty() || name.is_absolute() || *name.begin() == "..") {
        index.reject(tensor, strf("the shard of {} is no file in the model's folder", tensor));
      }
      shards.insert(name);
      if (shards.size() > kMaxShards) index.reject(tensor, strf("the index passes the limit of {} shards", kMaxShards));
    }
    for (const std::string& shard : shards) read_file(path.parent_path() / shard);
    for (const auto& [tensor, shard] : map->items()) {
      if (!checkpoint.tensors.contains(tensor))
        index.reject(tensor, strf("no shard has {}, which the index lists", tensor));
    }
  }

  // "model-00002-of-00004.safetensors" stands for all four.
  void read_with_fellows(const std::string& path) {
    constexpr size_t kNumbering = std::string_view("-00002-of-00004").size() + kSuffix.size();
    const size_t stem = path.size() - std::min(path.size(), kNumbering);
    const bool numbered = path.size() > kNumbering && path[stem] == '-' && path.compare(stem + 6, 4, "-of-") == 0;
    const size_t shards = numbered ? std::strtoul(path.c_str() + stem + 10, nullptr, 10) : 0;
    if (shards == 0 || shards > kMaxShards) return read_file(path);
    std::error_code absent;
    const std::string index = path.substr(0, stem) + ".safetensors.index.json";
    if (fs::exists(index, absent)) return read_index(index);
    for (size_t shard = 1; shard <= shards; ++shard) {
      read_file(strf("{}-{:05}-of-{:05}{}", path.substr(0, stem), shard, shards, kSuffix));
    }
  }

  Checkpoint checkpoint;

 private:
  std::pair<uint64_t, uint64_t> read_tensor(const JsonFile& header, const std::string& name,
                                            const nlohmann::json& entry) {
    const auto refuse = [&](std::string_view cause) { header.reject(name, strf("tensor {}: {}", name, cause)); };
    const auto numbers = [&](const char* key) {
      const auto whole = [](const nlohmann::json& item) { return item.is_number_unsigned(); };
      if (!entry.contains(key) || !entry[key].is_array() || !std::ranges::all_of(entry[key], whole)) {
        refuse(strf("its {} is not a list of whole numbers", key));
      }
      return entry[key].get<std::vector<uint64_t>>();
    };
    StoredTensor tensor{.shape = numbers("shape")};
    const std::string type = entry.contains("dtype") && entry["dtype"].is_string() ? entry["dtype"] : "";
    tensor.type = element_type(type);
    if (!tensor.type) refuse(strf("element type '{}' is unknown, so its size is too", type));
    for (const uint64_t length : tensor.shape) {
      if (__builtin_mul_overflow(tensor.elements, length, &tensor.elements) || tensor.elements > kMaxBytes) {
        refuse("its shape passes the limit of 1 PiB");
      }
    }
    const uint64_t bytes = (tensor.elements * tensor.type->bits + 7) / 8;
    const std::vector<uint64_t> range = numbers("data_offsets");
    if (range.size() != 2 || range[1] < range[0] || range[1] - range[0] != bytes) {
      refuse(strf("its data_offsets do not span the {} bytes that its shape makes it", with_commas(bytes)));
    }
    tensor_bytes_ += bytes;
    if (tensor_bytes_ > kMaxBytes || checkpoint.tensors.size() == kMaxTensors) {
      refuse(strf("the checkpoint passes the limit of {} tensors or 1 PiB", with_commas(kMaxTensors)));
    }
    if (!checkpoint.tensors.emplace(name, std::move(tensor)).second) refuse("it is in two shards");
    return {range[0], range[1]};
  }

  uint64_t header_bytes_ = 0;
  uint64_t tensor_bytes_ = 0;
};

// In the order in which transformers looks.
fs::path checkpoint_in(const fs::path& folder) {
  std::error_code error;
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(folder / name, error)) return folder / name;
  }
  std::set<std::string> others;
  std::string hint;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.ends_with(kSuffix)) others.insert(name);
    if (name.ends_with(".onnx") || name.ends_with(".gguf")) hint = strf("; for {}, name that file", printable(name));
    if (name.ends_with(".bin") && hint.empty()) hint = "; PyTorch's .bin files are pickles, which tenure does not read";
  }
  if (error) throw InputError(strf("cannot read {}: {}", printable(folder.native()), error.message()));
  if (others.empty()) throw InputError(strf("{} has no safetensors file{}", printable(folder.native()), hint));
  const auto is_shard = [](const std::string& name) { return name.find("-of-") != std::string::npos; };
  if (others.size() > 1 && !std::ranges::all_of(others, is_shard)) {
    throw InputError(strf("{} has several checkpoints and no index; name one, such as {}", printable(folder.native()),
                          printable(*others.begin())));
  }
  return folder / *others.begin();
}

}  // namespace

const ElementType* element_type(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kElementTypes, [&](const ElementType& type) { return type.stored == name || type.name == name; });
  return found == std::end(kElementTypes) ? nullptr : found;
}

Checkpoint read_checkpoint(const std::string& path) {
  std::error_code absent;
  fs::path file = path;
  if (file.filename() == "config.json") file = fs::path(".") / file.parent_path();
  if (fs::is_directory(file, absent)) file = checkpoint_in(file);
  CheckpointReader reader;
  if (file.extension() == ".json") {
    reader.read_index(file);
  } else {
    reader.read_with_fellows(file);
  }
  if (reader.checkpoint.tensors.empty()) reject_at(file.native(), 0, "not a model: it has no tensors");
  return std::move(reader.checkpoint);
}

}  // namespace tenure::model
