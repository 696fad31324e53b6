// What --pool adds to the hooks of sessions, environments and run options.
#pragma once

#include "engines/onnxruntime/hooks.hpp"
#include "engines/onnxruntime/pooling.hpp"

namespace tenure::engines::onnxruntime::hooks {

template <class Hook>
constexpr auto on_pool(Hook) {
  return [](Api& api, auto slot, const OrtEnv* environment, auto... rest) -> Status {
    if (!pools_all() || !environment) return Hook{}(api, slot, environment, rest...);
    std::tuple arguments(environment, rest...);
    auto& options = std::get<const OrtSessionOptions*>(arguments);
    OrtSessionOptions* defaults = nullptr;
    Status status = options ? nullptr : api[kCreateSessionOptions](&defaults);
    if (status) return status;
    if (defaults) options = defaults;
    status = pools()->of_onnxruntime->prepare_session(api, const_cast<OrtEnv*>(environment),
                                                      const_cast<OrtSessionOptions*>(options),
                                                      model_bytes(environment, rest...));
    if (!status) status = std::apply([&](auto... all) { return Hook{}(api, slot, all...); }, arguments);
    if (defaults) api[kReleaseSessionOptions](defaults);
    trim_malloc();
    return status;
  };
}

inline constexpr auto kReleasesEnvironment = [](Api& api, auto slot, OrtEnv* environment) {
  if (pools_all()) pools()->of_onnxruntime->forget_environment(environment);
  api[slot](environment);
};

// What a call that changes a shared allocator is about, from the arguments after the environment.
inline const OrtMemoryInfo* memory_named(const Api&, const OrtMemoryInfo* memory, auto...) { return memory; }
inline const OrtMemoryInfo* memory_named(const Api&, const char*, const OrtMemoryInfo* memory, auto...) {
  return memory;
}
inline const OrtMemoryInfo* memory_named(const Api& api, const OrtEpDevice* device, int kind, auto...) {
  return device ? api[kEpDevice_MemoryInfo](device, kind) : nullptr;
}
inline const OrtMemoryInfo* memory_named(const Api&, OrtAllocator* allocator) {
  const auto* calls = reinterpret_cast<const Allocator*>(allocator);
  return calls && calls->info ? calls->info(calls) : nullptr;
}

inline bool is_plain_cpu(const Api& api, const OrtMemoryInfo* memory) {
  const char* name = nullptr;
  return memory && api.ask(kMemoryInfoGetName, memory, &name) && std::strcmp(name, "Cpu") == 0;
}

Status change_allocator(SharingChange change, Api& api, auto slot, OrtEnv* environment, auto... arguments) {
  if (!pools_all() || !environment || !is_plain_cpu(api, memory_named(api, arguments...)))
    return api[slot](environment, arguments...);
  pools()->of_onnxruntime->before_change(api, environment);
  Status status = api[slot](environment, arguments...);
  pools()->of_onnxruntime->after_change(api, environment, status ? SharingChange::kFailed : change);
  return status;
}

template <SharingChange kChange>
inline constexpr auto kChangesAllocator =
    [](Api& api, auto slot, auto... arguments) { return change_allocator(kChange, api, slot, arguments...); };

inline constexpr auto kRegistersAllocator = kChangesAllocator<SharingChange::kOwn>;
inline constexpr auto kRegistersArena = kChangesAllocator<SharingChange::kReplaceable>;
inline constexpr auto kRemovesAllocator = kChangesAllocator<SharingChange::kRemoved>;

// The environment owns the new allocator, so putting the pool in its place would leave the program's pointer dangling.
inline constexpr auto kCreatesSharedAllocator = [](Api& api, auto slot, auto... arguments) {
  const bool is_handed_out = std::get<OrtAllocator**>(std::tuple(arguments...)) != nullptr;
  return change_allocator(is_handed_out ? SharingChange::kOwn : SharingChange::kReplaceable, api, slot, arguments...);
};

inline constexpr auto kAddsRunSetting = [](Api& api, auto slot, auto... arguments) {
  return pools_all() ? pools()->of_onnxruntime->add_run_setting(api, arguments...) : api[slot](arguments...);
};

}  // namespace tenure::engines::onnxruntime::hooks
