#include "engines/onnxruntime/pooling_shrinkage.hpp"

#include <algorithm>
#include <string_view>

#include "hook/imports.hpp"

namespace tenure::engines::onnxruntime {
namespace {

constexpr std::string_view kShrinkageSetting = "memory.enable_memory_arena_shrinkage";
// The engine refuses a longer one.
constexpr size_t kLongestValue = 8192;

// A function pointer cannot say which copy of the engine it is for, so each needs a function of its own.
constinit std::array<std::atomic<AddRunSetting*>, 4> originals{};

template <size_t kCopy>
Status stand_in(OrtRunOptions* options, const char* key, const char* value) {
  return add_without_cpu_shrinkage(originals[kCopy], options, key, value);
}

constexpr std::array<AddRunSetting*, 4> kStandIns{stand_in<0>, stand_in<1>, stand_in<2>, stand_in<3>};

}  // namespace

Status add_without_cpu_shrinkage(AddRunSetting* add, OrtRunOptions* options, const char* key,
                                 const char* value) noexcept {
  if (!key || !value || key != kShrinkageSetting || std::string_view(value).size() > kLongestValue)
    return add(options, key, value);
  char kept[kLongestValue + 1];
  char* end = kept;
  for (std::string_view rest = value; !rest.empty();) {
    const std::string_view device = rest.substr(0, rest.find(';'));
    rest.remove_prefix(std::min(rest.size(), device.size() + 1));
    if (device == "cpu" || device == "cpu:0") continue;
    if (end != kept) *end++ = ';';
    end = std::ranges::copy(device, end).out;
  }
  *end = '\0';
  return add(options, key, kept);
}

void leave_out_cpu_shrinkage(const Api& api) {
  AddRunSetting* const current = api[kAddRunConfigEntry];
  if (std::ranges::count(kStandIns, current)) return;
  for (size_t copy = 0; copy < originals.size(); ++copy) {
    if (originals[copy] && originals[copy] != current) continue;
    originals[copy] = current;
    try {
      hook::redirect(hook::slot_at(api.tables[0] + kAddRunConfigEntry.index), reinterpret_cast<void*>(kStandIns[copy]));
    } catch (const hook::RedirectError&) {  // only a run with that option fails, and says why
    }
    return;
  }
}

}  // namespace tenure::engines::onnxruntime
