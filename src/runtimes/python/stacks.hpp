// Reads the calling thread's own frames, which cannot change while it is in here.
#pragma once

#include "base/stack.hpp"
#include "runtimes/python/layout.hpp"

namespace tenure::runtimes::python {

struct Interpreter {
  const PythonLayout* layout;
  int (*is_initialized)();
  const char* (*this_thread)();
  int (*line_at)(const char* code, int offset);
  const void* code_type;
};

// Until this is called, no thread has frames.
void read_frames_of(const Interpreter& python);
bool has_known_interpreter();

struct Stack {
  std::optional<StackId> id;
  const void* work_item = nullptr;  // what a ThreadPoolExecutor's thread is running
};

Stack own_stack(StackTable& table);

// A kHandOver frame and then the caller's, for work that another thread will do.
std::optional<StackId> stack_to_hand_over(StackTable& table);

// Whether the innermost frame is ThreadPoolExecutor.submit.
bool is_submitting();

}  // namespace tenure::runtimes::python
