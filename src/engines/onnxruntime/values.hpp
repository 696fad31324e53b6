// Measures OrtValues, and enters them in the ledger.
#pragma once

#include "engines/hooking.hpp"
#include "engines/onnxruntime/api.hpp"
#include "engines/onnxruntime/descriptor.hpp"

namespace tenure::engines::onnxruntime {

// Its bytes and memory space. A string tensor counts its characters; a sequence or map, its elements.
Object measure(const Api& api, const OrtValue* value, StackId stack);

// A sequence or map that is made from `parts`.
Object measure_parts(const Api& api, Values parts, size_t count, StackId stack);

std::string space_of(const Api& api, const OrtMemoryInfo* memory);

// A binding hands out a new OrtValue for the same data at each request. The first owns the bytes, or the
// caller's own value does if it was bound; the others borrow them.
void output_bound(const Api& api, const OrtValue* value);
void bound_output_made(const Api& api, const OrtValue* value, StackId stack);
void stop_sharing(const OrtValue* value) noexcept;

}  // namespace tenure::engines::onnxruntime
