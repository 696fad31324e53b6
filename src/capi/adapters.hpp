// The adapters as the agent reaches them. It is no public ABI: both libraries must be of one version.
#pragma once

#include "adapters/onnxruntime_abi.hpp"
#include "adapters/refusal.hpp"
#include "base/stack.hpp"

namespace tenure::capi {

// See the functions of these names in src/adapters.
struct AgentAdapters {
  // Puts every engine on the pool. False if there is no memory to start with.
  bool (*pool_all)(StackId (*locate)());

  void* (*allocate_for_llama)(void* (*original)(size_t), size_t bytes, const void* caller);
  void (*free_for_llama)(void (*original)(void*, size_t), void* block, size_t bytes);
  void* (*allocate_for_torch)(void* (*original)(size_t), size_t bytes);
  void (*free_for_torch)(void (*original)(void*), void* block);

  void* (*prepare_session)(const adapters::ort::Api& api, const void* environment, void* options, uint64_t model_bytes);
  const char* (*refuse_model)(uint64_t model_bytes, adapters::Message& message);
  void (*forget_environment)(const void* environment);
  void (*yield_environment)(const adapters::ort::Api& api, const void* environment);
};

}  // namespace tenure::capi

// Null for another version.
extern "C" [[gnu::visibility("default")]] const tenure::capi::AgentAdapters* tenure_private_adapters(
    const char* version);
