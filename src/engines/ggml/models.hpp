// Models, and the contexts that are made from them, as the engines on ggml have both. A context uses its model for as
// long as it lives, so under the guard the model's release waits for it.
#pragma once

#include "engines/ggml/hooks.hpp"
#include "engines/hooking.hpp"

namespace tenure::engines::ggml {

// Counts the model, and lists it in the report. Use it inside `observe`.
void model_made(const void* model, const Object& object, const char* path);
void free_model(const record::Type& type, void (*original)(void*), void* model);

// Takes over a use of `model` that the caller has begun. `context` may be null.
void context_made(const record::Type& type, const void* context, const void* model, uint64_t bytes);
void free_context(const record::Type& type, void (*original)(void*), void* context);

// `make` calls the engine. Null if the guard knows that the model was released.
template <class Make>
void* make_context(const record::Type& type, const record::Type& blocks, const void* model, Make make) {
  if (!hook::begin_use(model)) return nullptr;
  const Call call(blocks);
  void* context = make();
  context_made(type, context, model, call.kept_bytes());
  return context;
}

}  // namespace tenure::engines::ggml
