// Reads a code object that a running frame keeps alive. None of it needs the GIL or takes a lock.
#pragma once

#include <string>

#include "runtimes/python/layout.hpp"

namespace tenure::runtimes::python {

std::string text_of(const PythonLayout& layout, const char* object);
// Empty if the text is not all ASCII.
std::string_view ascii_of(const PythonLayout& layout, const char* object);
// Whether the text's last characters are `end`, which is ASCII.
bool text_ends_with(const PythonLayout& layout, const char* object, std::string_view end);

// The line of the instruction at a byte offset, from 3.11 on. Without the GIL, PyCode_Addr2Line may take a lock.
int line_in(const PythonLayout& layout, const char* code, int offset);

}  // namespace tenure::runtimes::python
