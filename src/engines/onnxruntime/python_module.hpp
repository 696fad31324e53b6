#pragma once

#include "runtimes/python/scripts.hpp"

namespace tenure::engines::onnxruntime {

// Stands in for the module's init function, so it needs no sitecustomize or change to the path.
runtimes::python::Object* init_python_module(runtimes::python::Object* (*original)());
// For a module that was imported while nothing watched.
void join_python_module();

}  // namespace tenure::engines::onnxruntime
