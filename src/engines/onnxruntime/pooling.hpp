// ONNX Runtime on the pool. It takes a shared allocator from its environment, in sessions whose options ask for that.
#pragma once

#include "engines/onnxruntime/api.hpp"
#include "hook/refusal.hpp"
#include "lifetime/types.hpp"

namespace tenure::engines::onnxruntime {

// What a call of the program's did to the environment's shared CPU allocator. pool_module.py has the same numbers.
enum class SharingChange {
  kFailed,
  kOwn,          // it has one that is left alone
  kReplaceable,  // it has one of the engine's making, whose place the pool takes
  kRemoved,
};

// For the agent, which sees each environment come and go.
struct Pooling {
  // Makes `options` ask for the pool, or gives a notice. A copy would not do: the engine's copies lose custom
  // operators. Returns a refusal if the model cannot fit the budget.
  Status (*prepare_session)(const Api& api, OrtEnv* environment, OrtSessionOptions* options,
                            uint64_t model_bytes) noexcept;
  // Null if the model can fit the budget, else `message`, with the report in it.
  const char* (*refuse_model)(uint64_t model_bytes, hook::Message& message) noexcept;
  void (*forget_environment)(OrtEnv* environment) noexcept;
  // Around such a call, so that it ends as it would without the pool.
  void (*before_change)(const Api& api, OrtEnv* environment) noexcept;
  void (*after_change)(const Api& api, OrtEnv* environment, SharingChange change) noexcept;
  // In place of AddRunConfigEntry.
  Status (*add_run_setting)(const Api& api, OrtRunOptions* options, const char* key, const char* value) noexcept;
  // The second gives the bytes of the blocks that this thread has taken since the first, and kept.
  void (*start_tally)() noexcept;
  uint64_t (*end_tally)() noexcept;
};

// The rest is libtenure's alone.

// Sessions that are made from now on with `options` charge `scope`. A null `base` stands for the one loaded copy of the
// engine. Throws a Failure.
void put_on_pool(lifetime::Handle scope, const ApiBase* base, OrtSessionOptions* options);

// The same for a custom-op library, after `prepare`, which may throw. The scope is the options' setting "tenure.scope",
// or else the process scope. With the setting "tenure.change", it is `before_change` for "before", and else
// `after_change` for that number.
Status put_on_pool_by_setting(const ApiBase& base, OrtSessionOptions* options, void (*prepare)()) noexcept;

}  // namespace tenure::engines::onnxruntime
