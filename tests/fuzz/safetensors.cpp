// A Hugging Face folder: its config.json, a safetensors header and an index, with a zero byte after each.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "fuzz.hpp"
#include "model/hugging_face.hpp"

namespace {

namespace fs = std::filesystem;

struct Folder {
  fs::path path = fs::temp_directory_path() / ("tenure-fuzz-" + std::to_string(getpid()));
  Folder() { fs::create_directory(path); }
  ~Folder() { fs::remove_all(path); }
};

std::string_view take_part(std::string_view& rest) {
  const std::string_view part = rest.substr(0, rest.find('\0'));
  rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  return part;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tenure;
  using fuzz::require;
  static const Folder folder;
  std::string_view rest = fuzz::Input(data, size).rest();
  std::ofstream(folder.path / "config.json") << take_part(rest);
  const std::string_view header = take_part(rest);
  const uint64_t length = header.size();
  std::ofstream(folder.path / "a.safetensors").write(reinterpret_cast<const char*>(&length), sizeof length) << header;
  const std::string_view index = take_part(rest);
  std::ofstream(folder.path / "a.safetensors.index.json") << index;
  try {
    const model::HuggingFaceModel model =
        model::read_hugging_face(folder.path / (index.empty() ? "a.safetensors" : "a.safetensors.index.json"), nullptr);
    uint64_t by_type = 0;
    for (const auto& [type, bytes] : model.bytes_by_type) by_type += bytes;
    require(by_type == model.weight_bytes && by_type >> 60 == 0, "the weights add up");
    require(cache_bytes(model, 1000, 1, 16) <= cache_bytes(model, 1 << 26, 1 << 20, 16), "the cache does not wrap");
  } catch (const InputError& refusal) {
    require(printable(refusal.what()) == refusal.what(), "a refusal is printable");
  }
  return 0;
}
