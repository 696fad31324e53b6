// One call puts an engine on the shared pool. adapters.h states the rules. Header-only, C++17.
#pragma once

#include "tenure/adapters.h"
#include "tenure/core.hpp"

namespace tenure {
inline namespace v1 {

// `options` may be an Ort::SessionOptions. Pass OrtGetApiBase() if the engine is linked statically or loaded twice.
inline void pool_onnxruntime(const Scope& scope, OrtSessionOptions* options, const OrtApiBase* api_base = nullptr) {
  check(tenure_pool_onnxruntime(scope.handle(), api_base, options));
}
inline void pool_llama(const Scope& scope) { check(tenure_pool_llama(scope.handle())); }
inline void pool_torch(const Scope& scope) { check(tenure_pool_torch(scope.handle())); }

}  // namespace v1
}  // namespace tenure
