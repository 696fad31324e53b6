#include "runtimes/marks.hpp"

namespace tenure::runtimes::python {

Marks marks() {
  using enum Text;
  static constexpr Mark kMarks[] = {
      {kModule, "python", Author::kInterpreter},
      {kModule, "python3*", Author::kInterpreter},
      {kModule, "libpython*", Author::kInterpreter},
      {kModule, "_ctypes*"},
      {kModule, "_multiarray_umath*"},
      {kPythonFile, "<frozen*"},
      {kPythonFile, "*/site-packages/*"},
      {kPythonFile, "*/dist-packages/*"},
      {kPythonFile, "*/.cache/huggingface/*"},
      {kPythonFile, "*/lib64/python3*"},
      {kPythonFile, "*/lib/python3*"},
  };
  return kMarks;
}

}  // namespace tenure::runtimes::python
