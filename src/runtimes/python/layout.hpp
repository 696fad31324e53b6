// Where CPython keeps a thread's frames. The public API needs the GIL, which engines release while they compute.
// A test checks each offset against that version's own headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tenure::runtimes::python {

inline bool is_free_threaded(std::string_view version) {
  return version.find("free-threading") != std::string_view::npos;
}

// Without the GIL, an object also has an owner, a lock and a second count.
constexpr size_t header_size(bool free_threaded) { return free_threaded ? 32 : 16; }

struct PythonLayout {
  int minor;
  bool free_threaded;
  size_t thread_frame;  // the current frame, or in 3.11 and 3.12 the C frame that points at it
  int c_frame_current;  // -1 where there is no C frame
  size_t frame_previous;
  size_t frame_code;
  size_t frame_position;  // an instruction's address, or in 3.10 its index
  int frame_owner;        // -1 where the interpreter has no frames of its own in the chain
  size_t frame_locals;
  size_t code_file;
  size_t code_name;
  size_t code_first_line;
  size_t code_lines;
  size_t code_instructions;  // 0 in 3.10
  size_t ascii_text;
  size_t compact_text;
  int text_kind_bit = 2;  // from there, 3 bits for the bytes per character, 1 for compact and 1 for ASCII
  // Where each thread may run its own copy of the instructions: which one a frame uses, and the list of them.
  size_t frame_copy = 0;
  size_t code_copies = 0;

  constexpr size_t object_type() const { return header_size(free_threaded) - 8; }
  constexpr size_t object_length() const { return header_size(free_threaded); }
  constexpr size_t text_state() const { return header_size(free_threaded) + 16; }
  constexpr size_t bytes_data() const { return header_size(free_threaded) + 16; }
};

inline constexpr PythonLayout kPythonLayouts[] = {
    {10, false, 24, -1, 24, 32, 96, -1, 352, 104, 112, 40, 120, 0, 48, 72},
    {11, false, 56, 8, 48, 32, 56, -1, 72, 112, 128, 72, 136, 184, 48, 72},
    {12, false, 56, 0, 8, 0, 56, 70, 72, 112, 128, 68, 136, 192, 40, 56},
    {13, false, 72, -1, 8, 0, 56, 70, 72, 112, 128, 68, 136, 200, 40, 56},
    {13, true, 72, -1, 8, 0, 56, 70, 72, 128, 144, 84, 152, 216, 56, 72},
    {14, false, 72, -1, 8, 0, 56, 74, 80, 112, 128, 68, 136, 208, 40, 56},
    {14, true, 72, -1, 8, 0, 56, 78, 80, 128, 144, 84, 152, 232, 56, 72, 8, 72, 224},
};

inline constexpr char kOwnedByInterpreter = 3;  // or more
inline constexpr uintptr_t kReferenceTags = 3;  // from 3.14 on, in a frame's pointers to objects
inline constexpr size_t kFirstCopy = 8;

template <class Value>
Value field(const char* object, size_t offset) {
  Value value;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): it may be a pointer
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof value);
  return value;
}

inline const char* pointer(const char* object, size_t offset) { return field<const char*>(object, offset); }

}  // namespace tenure::runtimes::python
