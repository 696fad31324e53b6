// ggml, the tensor library under other engines. It gets its large host blocks from one pair of exported functions, and
// every backend's buffers through another.
#pragma once

#include "engines/descriptor.hpp"

// clang-format off
#define TENURE_GGML_ENTRIES(ENTRY) \
  ENTRY(ggml_aligned_malloc, allocate, 1) \
  ENTRY(ggml_aligned_free, release, 2) \
  ENTRY(ggml_backend_buft_alloc_buffer, make_buffer, 2) \
  ENTRY(ggml_backend_alloc_ctx_tensors_from_buft, place_tensors, 2) \
  ENTRY(ggml_backend_dev_buffer_from_host_ptr, wrap_mapping, 4) \
  ENTRY(ggml_backend_multi_buffer_alloc_buffer, join_buffers, 2) \
  ENTRY(ggml_backend_buffer_free, free_buffer, 1)
// clang-format on

namespace tenure::engines::ggml {

inline constexpr const char* kName = "ggml";

// Where no engine that is built on it asked for them.
inline constexpr Type kPoolBlocks{"ggml_buffers", kName, Level::kPoolBlocks};
// Outside the host, and no part of a model or a context.
inline constexpr Type kBuffer{"ggml_backend_buffer", kName};
inline constexpr const Type* kTypes[] = {&kPoolBlocks, &kBuffer};

inline constexpr Mark kModules[] = {{Text::kModule, "libggml.so*"}, {Text::kModule, "libggml-*"}};

inline constexpr Advice kAdvice[] = {
    {record::kLeak, &kBuffer, std::nullopt,
     "Free what owns this buffer: call ggml_backend_buffer_free, ggml_gallocr_free or ggml_backend_sched_free, or the "
     "engine's own function for what this line makes."},
    {record::kOutOfMemory, &kBuffer, std::nullopt,
     "Free the largest holders first, use a smaller or more quantised model, or run it on the CPU."},
};

inline constexpr Descriptor kDescriptor{.name = kName, .types = kTypes, .modules = kModules, .advice = kAdvice};

}  // namespace tenure::engines::ggml
