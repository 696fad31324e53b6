// ONNX Runtime takes a shared allocator from its environment, in sessions whose options ask for that.
#pragma once

#include "adapters/onnxruntime_abi.hpp"
#include "adapters/refusal.hpp"
#include "heap/heap.hpp"

namespace tenure::adapters {

using namespace heap;

// Sessions that are made from now on with `options` charge `scope`. A null `base` stands for the one loaded copy of the
// engine. Throws a Failure.
void pool_onnxruntime(Handle scope, const ort::ApiBase* base, void* options);

// The same for a custom-op library. The scope is the options' setting "tenure.scope", or else the process scope.
ort::Status pool_onnxruntime_from_options(const ort::ApiBase* base, void* options) noexcept;

// The rest is for the agent, which sees each environment come and go.

// Makes `options` ask for the pool, or gives a notice. A copy would not do: the engine's copies lose custom operators.
// Returns a refusal if the model cannot fit the budget.
ort::Status prepare_session(const ort::Api& api, const void* environment, void* options, uint64_t model_bytes) noexcept;
// Null if the model can fit the budget, else `message`, with the report in it.
const char* refuse_model(uint64_t model_bytes, Message& message) noexcept;
void forget_environment(const void* environment) noexcept;
// The program is about to register an allocator of its own.
void yield_environment(const ort::Api& api, const void* environment) noexcept;

}  // namespace tenure::adapters
