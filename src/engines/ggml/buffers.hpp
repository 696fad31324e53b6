// ggml's backend buffers, which hold an engine's tensors on whichever device.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "hook/symbols.hpp"

namespace tenure::engines::ggml {

enum class Role : uint8_t { kWeights, kCache, kCompute, kOutputs };

constexpr const char* name_of(Role role) {
  constexpr const char* kNames[] = {"weights", "cache", "compute", "outputs"};
  return kNames[static_cast<size_t>(role)];
}

using Sizes = std::map<std::pair<std::string, Role>, uint64_t>;  // by space and role

// "weights on cuda:0"
std::string describe(const Sizes::key_type& place);

// The functions of the build of ggml that `neighbour` is in.
struct Library {
  const void* neighbour = nullptr;

  // Null if this build lacks it.
  template <class Signature>
  Signature* find(const char* symbol) const {
    return reinterpret_cast<Signature*>(hook::find_original(symbol, neighbour));
  }

  // Zero if this build lacks it.
  template <class Result, class... Arguments>
  Result ask(const char* symbol, Arguments... arguments) const {
    const auto function = find<Result(Arguments...)>(symbol);
    return function ? function(arguments...) : Result();
  }
};

// Where a type of buffer lies, by its name, for when no driver was seen. Empty for one that only stands for others.
std::string space_of(Library library, void* buffer_type);

}  // namespace tenure::engines::ggml
