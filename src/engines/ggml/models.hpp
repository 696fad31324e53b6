// Models, and what is made from them to run them, as the engines on ggml have both. A report lists them together.
// Each is one object in the ledger, on the device that has most of it, with a part in each other space.
#pragma once

#include "engines/ggml/buffers.hpp"
#include "hook/object.hpp"

namespace tenure::engines::ggml {

// Use all but the last inside `observe`.

struct Buffer {
  std::string space;
  Role role;
  uint64_t bytes;
  const void* owner;  // a model, a context, or the call that is making one; null for a buffer that counts by itself
};

void buffer_made(const void* address, Buffer buffer);
// `whole` stands for `pieces` from now on.
void buffers_joined(const void* whole, std::span<void* const> pieces);
void buffer_freed(const void* address);
Sizes sizes_of(const void* owner);
// With no new owner, they are forgotten.
void hand_over_buffers(const void* from, const void* to);

// These count the object too, with the buffers that `call` has. The object's own bytes are those on the host.
void model_made(const void* model, hook::Object object, const void* call, const char* path);
void context_made(const void* context, const hook::Object& object, const void* call, const void* model);
void resized_on_host(const void* model_or_context, int64_t change);

// Call it just before the engine frees either.
void forget(const void* model_or_context) noexcept;

}  // namespace tenure::engines::ggml
