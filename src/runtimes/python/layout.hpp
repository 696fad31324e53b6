// Where CPython keeps a thread's frames. The public API needs the GIL, which engines release while they compute.
// A test checks each offset against that version's own headers.
#pragma once

#include <cstddef>

namespace tenure::runtimes::python {

struct PythonLayout {
  int minor;
  size_t thread_frame;  // the current frame, or in 3.11 and 3.12 the C frame that points at it
  int c_frame_current;  // -1 where there is no C frame
  size_t frame_previous;
  size_t frame_code;
  size_t frame_position;  // an instruction's address, or in 3.10 its index
  int frame_owner;        // -1 where the interpreter has no frames of its own in the chain
  size_t code_file;
  size_t code_name;
  size_t code_instructions;  // 0 in 3.10
  size_t ascii_text;
  size_t compact_text;
};

inline constexpr PythonLayout kPythonLayouts[] = {
    {10, 24, -1, 24, 32, 96, -1, 104, 112, 0, 48, 72},
    {11, 56, 8, 48, 32, 56, -1, 112, 128, 184, 48, 72},
    {12, 56, 0, 8, 0, 56, 70, 112, 128, 192, 40, 56},
    {13, 72, -1, 8, 0, 56, 70, 112, 128, 200, 40, 56},
};

inline constexpr size_t kObjectType = 8;
inline constexpr size_t kTextLength = 16;
inline constexpr size_t kTextState = 32;  // bits 2 to 4: bytes per character; 5: compact; 6: ASCII
inline constexpr char kOwnedByInterpreter = 3;

}  // namespace tenure::runtimes::python
