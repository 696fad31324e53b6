#include "runtimes/python/stacks.hpp"

#include <algorithm>
#include <atomic>

#include "runtimes/python/code_objects.hpp"

namespace tenure::runtimes::python {
namespace {

constinit std::atomic<const Interpreter*> interpreter = nullptr;

int offset_in(const PythonLayout& layout, const char* frame, const char* code) {
  if (!layout.code_instructions) return 2 * field<int>(frame, layout.frame_position);
  const size_t copy = layout.frame_copy ? field<uint32_t>(frame, layout.frame_copy) : 0;
  const char* first = copy ? pointer(pointer(code, layout.code_copies), kFirstCopy + copy * sizeof(char*))
                           : code + layout.code_instructions;
  return static_cast<int>(field<uintptr_t>(frame, layout.frame_position) - reinterpret_cast<uintptr_t>(first));
}

template <class Visit>
void walk(const Interpreter& python, Visit visit) {
  // Thread states are freed during shut-down, which begins by clearing this flag.
  for_each_frame(python, python.is_initialized() ? python.this_thread() : nullptr, visit);
}

// 3.10 has no class in a function's name.
bool is_executors(const PythonLayout& layout, const char* code, std::string_view method) {
  if (layout.minor == 10) method.remove_prefix(method.find('.') + 1);
  return ascii_of(layout, pointer(code, layout.code_name)) == method &&
         text_ends_with(layout, pointer(code, layout.code_file), "concurrent/futures/thread.py");
}

Frame named(const Interpreter& python, const char* frame, const char* code) {
  const PythonLayout& layout = *python.layout;
  const int offset = offset_in(layout, frame, code);
  const int line = layout.code_instructions ? line_in(layout, code, offset) : python.line_at(code, offset);
  return {Language::kPython, text_of(layout, pointer(code, layout.code_name)),
          text_of(layout, pointer(code, layout.code_file)), static_cast<uint32_t>(std::max(0, line))};
}

// A known stack takes one walk, and no room on the host's stack.
Stack capture(StackTable& table, bool hands_over) {
  const Interpreter* python = interpreter.load(std::memory_order_acquire);
  if (!python) return {};
  const PythonLayout& layout = *python->layout;
  Stack stack;
  uint64_t key = hands_over;
  size_t depth = 0;
  walk(*python, [&](const char* frame, const char* code) {
    // A freed code object's address is soon used again, but hardly with the same file and name.
    const uint64_t names = field<uint64_t>(code, layout.code_file) * 31 + field<uint64_t>(code, layout.code_name);
    const auto offset = static_cast<uint64_t>(offset_in(layout, frame, code));
    key = mix(key + names, reinterpret_cast<uintptr_t>(code) ^ offset << 48);
    if (is_executors(layout, code, "_WorkItem.run")) stack.work_item = referent(frame, layout.frame_locals);
    return ++depth != 0;
  });
  if (depth == 0) return stack;
  stack.id = table.find(key);
  if (stack.id) return stack;
  std::vector<Frame> frames;
  if (hands_over) frames.push_back({Language::kPython, kHandOver});
  walk(*python, [&](const char* raw, const char* code) {
    Frame frame = named(*python, raw, code);
    // Reports excuse what an import allocates, since it ends. Work that it starts may not.
    if (hands_over && frame.file.starts_with("<frozen importlib")) return false;
    if (frame.file != "<tenure>") frames.push_back(std::move(frame));
    return true;
  });
  leave_out_repeats(frames);
  stack.id = table.add(key, frames);
  return stack;
}

}  // namespace

void read_frames_of(const Interpreter& python) { interpreter = new Interpreter(python); }
const Interpreter* known_interpreter() { return interpreter; }

Stack own_stack(StackTable& table) { return capture(table, false); }
std::optional<StackId> stack_to_hand_over(StackTable& table) { return capture(table, true).id; }

bool is_submitting() {
  const Interpreter* python = interpreter.load(std::memory_order_acquire);
  bool found = false;
  if (!python) return false;
  walk(*python, [&](const char*, const char* code) {
    found = is_executors(*python->layout, code, "ThreadPoolExecutor.submit");
    return false;
  });
  return found;
}

}  // namespace tenure::runtimes::python
