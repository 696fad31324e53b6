// The frames that a thread is running.
#pragma once

#include "runtimes/python/layout.hpp"

namespace tenure::runtimes::python {

struct Interpreter {
  const PythonLayout* layout;
  int (*is_initialized)();
  const char* (*this_thread)();
  int (*line_at)(const char* code, int offset);
  const void* code_type;
};

inline const char* referent(const char* frame, size_t offset) {
  return pointer(frame, offset) - (field<uintptr_t>(frame, offset) & kReferenceTags);
}

// Calls `visit` with each frame and its code, innermost first, while that returns true. The thread may be null.
template <class Visit>
void for_each_frame(const Interpreter& python, const char* thread, Visit visit) {
  // Each level of a model takes three frames, and a web framework dozens.
  constexpr size_t kDepth = 256;
  const PythonLayout& layout = *python.layout;
  const char* frame = thread ? pointer(thread, layout.thread_frame) : nullptr;
  if (frame && layout.c_frame_current >= 0) frame = pointer(frame, static_cast<size_t>(layout.c_frame_current));
  for (size_t depth = 0; frame && depth < kDepth; frame = pointer(frame, layout.frame_previous)) {
    if (layout.frame_owner >= 0 && frame[layout.frame_owner] >= kOwnedByInterpreter) continue;
    const char* code = referent(frame, layout.frame_code);
    if (!code || pointer(code, layout.object_type()) != python.code_type || !visit(frame, code)) return;
    ++depth;
  }
}

}  // namespace tenure::runtimes::python
