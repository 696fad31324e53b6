#pragma once

#include <array>
#include <span>

#include "engines/onnxruntime/entry.hpp"

namespace tenure::engines {

// One line per engine.
inline std::array<std::span<const Entry>, 1> all_entries() {
  return {
      onnxruntime::entries(),
  };
}

}  // namespace tenure::engines
