// What the guard is told about an engine's functions that have no hook of their own.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace tenure::hook {

// Arguments are numbered from 0, counting only pointers and integers.
template <unsigned... kNumbers>
inline constexpr uint8_t kArguments = (0 | ... | (1 << kNumbers));

struct Signature {
  // An array of objects. The argument with its length is never the first.
  struct List {
    uint8_t objects = 0;
    uint8_t length = 0;
  };

  // Those of the first six arguments that are objects.
  uint8_t objects = kArguments<0>;
  // Gives what a refused call returns. Without it, that is zero: null, false or 0.0.
  intptr_t (*failure)() = nullptr;
  // Of a struct that is returned through a hidden pointer, as far as every build has them. A refusal clears them.
  uint8_t result_bytes = 0;
  std::array<List, 2> lists{};
};

template <intptr_t kValue>
intptr_t fail_with() {
  return kValue;
}

// All functions whose names start with `prefix`. One that is not listed takes an object first, if its code reads a
// first argument at all, and fails with zero.
struct CallFamily {
  struct Listed {
    std::string_view name;  // after the prefix
    Signature signature;
  };

  std::string_view prefix;
  std::span<const Listed> listed;
};

}  // namespace tenure::hook
