// Models, and what is made from them to run them, as the engines on ggml have both. A report lists them together.
#pragma once

#include "hook/object.hpp"

namespace tenure::engines::ggml {

// These count the object too. Use them inside `observe`.
void model_made(const void* model, hook::Object object, const char* path);
void context_made(const void* context, const hook::Object& object, const void* model);

// Call it just before the engine frees either.
void forget(const void* model_or_context) noexcept;

}  // namespace tenure::engines::ggml
