// Reads the calling thread's own frames, which cannot change while it is in here.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/text.hpp"
#include "hook/barrier.hpp"
#include "hook/symbols.hpp"
#include "runtimes/python/layout.hpp"
#include "runtimes/runtime.hpp"

namespace tenure::runtimes::python {
namespace {

// Each level of a PyTorch model takes three frames.
constexpr size_t kDepth = 48;

struct Interpreter {
  const PythonLayout* layout;
  int (*is_initialized)();
  const char* (*this_thread)();
  int (*line_at)(const char* code, int offset);
  const void* code_type;
};

struct RawFrame {
  const char* code;
  int offset;
};

constinit std::atomic<const Interpreter*> interpreter = nullptr;
constinit std::atomic_flag examined;

template <class Value>
Value field(const char* object, size_t offset) {
  Value value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof value);
  return value;
}

const char* pointer(const char* object, size_t offset) { return field<const char*>(object, offset); }

void append_utf8(std::string& text, uint32_t code) {
  // Python keeps each undecodable byte of a file name as a lone surrogate.
  if (code < 0x80 || (code >= 0xDC80 && code <= 0xDCFF)) return text.push_back(static_cast<char>(code));
  const int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xFF80 >> following | code >> 6 * following));
  for (int left = following; left-- > 0;) text.push_back(static_cast<char>(0x80 | (code >> 6 * left & 0x3F)));
}

std::string text_of(const PythonLayout& layout, const char* object) {
  const auto state = field<uint32_t>(object, kTextState);
  const size_t width = state >> 2 & 7;
  if (!(state & 32) || width > sizeof(uint32_t)) return {};
  const char* characters = object + (state & 64 ? layout.ascii_text : layout.compact_text);
  std::string text;
  for (size_t at = 0; at < std::min<size_t>(field<size_t>(object, kTextLength), 1024); ++at) {
    uint32_t code = 0;
    std::memcpy(&code, characters + at * width, width);
    append_utf8(text, code);
  }
  return text;
}

size_t walk(const Interpreter& python, std::span<RawFrame> frames) {
  const PythonLayout& layout = *python.layout;
  // Thread states are freed during shut-down, which begins by clearing this flag.
  const char* thread = python.is_initialized() ? python.this_thread() : nullptr;
  const char* frame = thread ? pointer(thread, layout.thread_frame) : nullptr;
  if (frame && layout.c_frame_current >= 0) frame = pointer(frame, static_cast<size_t>(layout.c_frame_current));
  size_t depth = 0;
  for (; frame && depth < frames.size(); frame = pointer(frame, layout.frame_previous)) {
    if (layout.frame_owner >= 0 && frame[layout.frame_owner] == kOwnedByInterpreter) continue;
    const char* code = pointer(frame, layout.frame_code);
    if (!code || pointer(code, kObjectType) != python.code_type) break;
    const ptrdiff_t offset = layout.code_instructions
                                 ? pointer(frame, layout.frame_position) - (code + layout.code_instructions)
                                 : 2 * ptrdiff_t{field<int>(frame, layout.frame_position)};
    frames[depth++] = {code, static_cast<int>(offset)};
  }
  return depth;
}

std::optional<StackId> capture(StackTable& table) {
  const Interpreter* python = interpreter.load(std::memory_order_acquire);
  RawFrame buffer[kDepth];
  const std::span raw(buffer, python ? walk(*python, buffer) : 0);
  if (raw.empty()) return std::nullopt;
  const PythonLayout& layout = *python->layout;
  uint64_t key = 0;
  for (const auto& [code, offset] : raw) {
    // A freed code object's address is soon used again, but hardly with the same file and name.
    const uint64_t names = field<uint64_t>(code, layout.code_file) * 31 + field<uint64_t>(code, layout.code_name);
    key = mix(key + names, reinterpret_cast<uintptr_t>(code) ^ static_cast<uint64_t>(offset) << 48);
  }
  if (const std::optional<StackId> known = table.find(key)) return known;
  std::vector<Frame> frames;
  for (const auto& [code, offset] : raw) {
    Frame frame{Language::kPython, text_of(layout, pointer(code, layout.code_name)),
                text_of(layout, pointer(code, layout.code_file)),
                static_cast<uint32_t>(std::max(0, python->line_at(code, offset)))};
    if (frame.file != "<tenure>") frames.push_back(std::move(frame));
  }
  return table.add(key, frames);
}

template <class Pointer>
bool find(Pointer& target, const char* symbol) {
  target = reinterpret_cast<Pointer>(hook::find_anywhere(symbol));
  return target != nullptr;
}

void discover(const std::vector<std::string>& libraries) {
  if (examined.test() || !(has_library(libraries, "libpython") || dlsym(RTLD_DEFAULT, "Py_GetVersion"))) return;
  const char* (*get_version)() = nullptr;
  if (!find(get_version, "Py_GetVersion") || examined.test_and_set()) return;
  const std::string_view version = get_version();
  Interpreter found{};
  for (const PythonLayout& layout : kPythonLayouts) {
    if (version.starts_with(strf("3.{}.", layout.minor))) found.layout = &layout;
  }
  // Those two kinds of build have larger object headers.
  const bool usual =
      version.find("free-threading") == std::string_view::npos && !hook::find_anywhere("_Py_PrintReferences");
  if (found.layout && usual && find(found.is_initialized, "Py_IsInitialized") &&
      find(found.this_thread, "PyGILState_GetThisThreadState") && find(found.line_at, "PyCode_Addr2Line") &&
      find(found.code_type, "PyCode_Type")) {
    hook::keep_loaded(found.code_type);
    interpreter = new Interpreter(found);
  } else {
    hook::notice(strf("Python {} is not a known build (3.10 to 3.13, with the GIL), so stacks show native frames only.",
                      version.substr(0, version.find(' '))));
  }
}

// A thread that Python has never seen may be one that the holder of the GIL is waiting for.
void collect() {
  const auto is_running = hook::function_anywhere<int()>("Py_IsInitialized");
  if (!is_running || !is_running()) return;
  const auto this_thread = hook::function_anywhere<void*()>("PyGILState_GetThisThreadState");
  const auto lock = hook::function_anywhere<int()>("PyGILState_Ensure");
  const auto collect_cycles = hook::function_anywhere<intptr_t()>("PyGC_Collect");
  const auto unlock = hook::function_anywhere<void(int)>("PyGILState_Release");
  if (!this_thread || !lock || !collect_cycles || !unlock || !this_thread()) return;
  const int state = lock();
  collect_cycles();
  unlock(state);
}

}  // namespace

extern constinit const Runtime kRuntime{discover, capture, capture, collect};

}  // namespace tenure::runtimes::python
