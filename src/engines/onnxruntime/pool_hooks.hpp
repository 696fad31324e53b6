// What --pool adds to the hooks of sessions and environments.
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

inline constexpr auto kRegistersAllocator = [](Api& api, auto slot, OrtEnv* environment, auto... arguments) {
  if (pools_all()) pools()->of_onnxruntime->yield_environment(api, environment);
  return api[slot](environment, arguments...);
};

}  // namespace tenure::engines::onnxruntime::hooks
