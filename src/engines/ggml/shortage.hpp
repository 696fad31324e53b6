// A buffer that ggml did not get. Use all of this inside `observe`.
#pragma once

#include <optional>

#include "engines/ggml/buffers.hpp"
#include "record/containment.hpp"

namespace tenure::engines::ggml {

struct Shortage {
  Library library;
  void* buffer_type = nullptr;
  std::string space;
  Role role = Role::kCompute;
  Sizes tried;  // what the call had got by then, and what it then asked for
  // Of the tensors that were asked for together: each layer's, by its number, and the rest.
  std::map<unsigned, uint64_t> layer_bytes;
  uint64_t other_bytes = 0;

  uint64_t bytes() const;           // of its role, in its space
  uint64_t bytes_in_space() const;  // of all roles
  // Puts the whole of a context's tensors in the place of `asked`, since ggml stops at the first piece that fails.
  void measure_tensors(void* context, uint64_t asked);
};

struct Room {
  uint64_t free_bytes = 0;
  uint64_t total_bytes = 0;
};

// Some backends end the process if they cannot tell. So this is only for an engine that has asked them before.
std::optional<Room> room_for(const Shortage& shortage);

// `remedy` is a sentence, or empty.
void report(const Shortage& shortage, const record::Type& type, std::string_view name = {},
            std::optional<Room> room = {}, std::string_view remedy = {});

}  // namespace tenure::engines::ggml
