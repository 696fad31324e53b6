// What --pool adds to the hooks of sessions and environments.
#pragma once

#include "engines/onnxruntime/hooks.hpp"
#include "engines/pooling.hpp"

namespace tenure::engines::onnxruntime::hooks {

template <class Hook>
constexpr auto on_pool(Hook) {
  return [](Api& api, auto slot, const OrtEnv* environment, auto... rest) -> Status {
    if (!pooling() || !environment) return Hook{}(api, slot, environment, rest...);
    std::tuple arguments(environment, rest...);
    auto& options = std::get<const OrtSessionOptions*>(arguments);
    OrtSessionOptions* defaults = nullptr;
    Status status = options ? nullptr : api[kCreateSessionOptions](&defaults);
    if (status) return status;
    if (defaults) options = defaults;
    status = static_cast<Status>(adapters()->prepare_session({api.tables[0], api.version}, environment,
                                                             const_cast<OrtSessionOptions*>(options),
                                                             model_bytes(environment, rest...)));
    if (!status) status = std::apply([&](auto... all) { return Hook{}(api, slot, all...); }, arguments);
    if (defaults) api[kReleaseSessionOptions](defaults);
    trim_malloc();
    return status;
  };
}

inline constexpr auto kReleasesEnvironment = [](Api& api, auto slot, OrtEnv* environment) {
  if (pooling()) adapters()->forget_environment(environment);
  api[slot](environment);
};

inline constexpr auto kRegistersAllocator = [](Api& api, auto slot, OrtEnv* environment, auto... arguments) {
  if (pooling()) adapters()->yield_environment({api.tables[0], api.version}, environment);
  return api[slot](environment, arguments...);
};

}  // namespace tenure::engines::onnxruntime::hooks
