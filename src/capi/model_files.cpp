#include "capi/model_files.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/estimate.hpp"
#include "model/gguf.hpp"

namespace tenure::capi {
namespace {

// Few services open the longest context that a model was trained for.
constexpr uint64_t kUsualContext = 4096;
constexpr size_t kMostFiles = 10'000;
constexpr int kDeepestFolder = 2;

FileGuess plan(const std::string& path) {
  const model::Gguf gguf = model::read_gguf(path);
  const model::Model model = model::describe(gguf);
  model::Settings settings;
  settings.context = model.trained_context ? std::min(model.trained_context, kUsualContext) : kUsualContext;
  if (!objection(model, settings).empty()) return {gguf.tensor_bytes, gguf.tensor_bytes};
  const model::Need need = estimate(model, settings).front();
  return {need.weights, need.total()};
}

void add_by_suffix(const std::string& path, int depth, size_t& files, std::map<std::string, uint64_t>& sums) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  while (const dirent* entry = folder && ++files <= kMostFiles ? readdir(folder.get()) : nullptr) {
    const std::string name = entry->d_name;
    const std::string inner = strf("{}/{}", path, name);
    struct stat status{};
    if (name.starts_with('.') || stat(inner.c_str(), &status) != 0) continue;
    if (S_ISREG(status.st_mode))
      sums[path + name.substr(std::min(name.rfind('.'), name.size()))] += static_cast<uint64_t>(status.st_size);
    if (S_ISDIR(status.st_mode) && depth < kDeepestFolder) add_by_suffix(inner, depth + 1, files, sums);
  }
}

// A download often has the same weights in several formats, of which one is loaded: the top folder's, if it has any.
uint64_t weights_in_folder(const std::string& path) {
  size_t files = 0;
  std::map<std::string, uint64_t> sums;
  add_by_suffix(path, 0, files, sums);
  uint64_t largest = 0;
  uint64_t largest_on_top = 0;
  for (const auto& [kind, bytes] : sums) {
    largest = std::max(largest, bytes);
    if (kind.find('/', path.size()) == std::string::npos) largest_on_top = std::max(largest_on_top, bytes);
  }
  return largest_on_top > largest / 10 ? largest_on_top : largest;
}

}  // namespace

FileGuess guess_from_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0)
    throw InputError(strf("cannot read {}: {}", printable(path), errno_text(errno)));
  if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
    throw InputError(strf("{} is neither a file nor a folder", printable(path)));
  if (S_ISREG(status.st_mode) && model::looks_like_gguf(path)) return plan(path);
  const uint64_t bytes = S_ISDIR(status.st_mode) ? weights_in_folder(path) : static_cast<uint64_t>(status.st_size);
  return {bytes, bytes};
}

}  // namespace tenure::capi
