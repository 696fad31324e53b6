// Reads the calling thread's own frames, which cannot change while it is in here.
#pragma once

#include "base/stack.hpp"
#include "runtimes/python/frames.hpp"

namespace tenure::runtimes::python {

// Until this is called, no thread has frames.
void read_frames_of(const Interpreter& python);
// Null until then.
const Interpreter* known_interpreter();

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
