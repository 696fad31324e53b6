// The types under which a recording shows what each engine has taken from the pool.
#pragma once

#include <string_view>

namespace tenure::record {

inline constexpr const char* kOnnxRuntimeBlocks = "OrtAllocator";
inline constexpr const char* kLlamaBlocks = "llama_buffers";
inline constexpr const char* kTorchBlocks = "torch.Allocator";

// The engine's own objects, which the agent counts too, lie inside such blocks.
constexpr bool is_adapter_type(std::string_view type) {
  return type == kOnnxRuntimeBlocks || type == kLlamaBlocks || type == kTorchBlocks;
}

// What Java's ManagerWatch enters for an array, whose bytes the agent may also count as an engine's object.
inline constexpr std::string_view kWatchedArray = "NDArray";

}  // namespace tenure::record
