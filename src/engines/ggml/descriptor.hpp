// ggml, the tensor library under other engines. It gets its large host blocks from one pair of exported functions.
#pragma once

#include "engines/descriptor.hpp"

#define TENURE_GGML_ENTRIES(ENTRY)        \
  ENTRY(ggml_aligned_malloc, allocate, 1) \
  ENTRY(ggml_aligned_free, release, 2)

namespace tenure::engines::ggml {

inline constexpr const char* kName = "ggml";

// Where no engine that is built on it asked for them.
inline constexpr Type kPoolBlocks{"ggml_buffers", kName, Level::kPoolBlocks};
inline constexpr const Type* kTypes[] = {&kPoolBlocks};

inline constexpr Mark kModules[] = {{Text::kModule, "libggml.so*"}, {Text::kModule, "libggml-*"}};

inline constexpr Descriptor kDescriptor{kName, kTypes, kModules};

}  // namespace tenure::engines::ggml
