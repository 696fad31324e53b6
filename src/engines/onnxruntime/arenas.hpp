// Reads the arenas of live sessions, from ONNX Runtime 1.23 on.
#pragma once

#include "base/stack.hpp"
#include "engines/onnxruntime/api.hpp"

namespace tenure::engines::onnxruntime {

void watch_arenas(const Api& api, const OrtSession* session, StackId stack);

// Must come before the session is released: watching an arena keeps it alive.
void forget_arenas(const OrtSession* session) noexcept;

}  // namespace tenure::engines::onnxruntime
