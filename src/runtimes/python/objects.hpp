// Reads Python's objects while no other thread runs Python. None of it runs the program's code.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtimes/python/frames.hpp"

namespace tenure::runtimes::python {

using Reference = const char*;
using Visitor = int (*)(Reference referent, void* context);

#define TENURE_PYTHON_CALLS(CALL)                                       \
  CALL(PyGILState_Ensure, int())                                        \
  CALL(PyGILState_Release, void(int))                                   \
  CALL(PyEval_SaveThread, void*())                                      \
  CALL(PyEval_RestoreThread, void(void*))                               \
  CALL(PyGC_Disable, int())                                             \
  CALL(PyGC_Enable, int())                                              \
  CALL(PyErr_Clear, void())                                             \
  CALL(Py_DecRef, void(Reference))                                      \
  CALL(Py_BuildValue, Reference(const char*, ...))                      \
  CALL(PyInterpreterState_Get, void*())                                 \
  CALL(PyInterpreterState_ThreadHead, const char*(void*))               \
  CALL(PyThreadState_Next, const char*(const char*))                    \
  CALL(PyImport_GetModuleDict, Reference())                             \
  CALL(PyCFunction_NewEx, Reference(const void*, Reference, Reference)) \
  CALL(PyObject_CallObject, Reference(Reference, Reference))            \
  CALL(PyObject_IS_GC, int(Reference))                                  \
  CALL(PyObject_GC_IsTracked, int(Reference))                           \
  CALL(_PyObject_GetDictPtr, Reference*(Reference))                     \
  CALL(PyType_GetSlot, void*(Reference, int))                           \
  CALL(PyType_GetFlags, unsigned long(Reference))                       \
  CALL(PyDict_GetItemString, Reference(Reference, const char*))         \
  CALL(PyDict_Next, int(Reference, ptrdiff_t*, Reference*, Reference*)) \
  CALL(PyList_New, Reference(ptrdiff_t))                                \
  CALL(PyTuple_GetItem, Reference(Reference, ptrdiff_t))                \
  CALL(PyLong_AsLongLongAndOverflow, long long(Reference, int*))

// It searches the loaded libraries, so make it before taking Python's lock. Throws GaveUp.
struct Calls {
  Calls();
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TENURE_DECLARE(name, signature) std::add_pointer_t<signature> name;
  TENURE_PYTHON_CALLS(TENURE_DECLARE)
#undef TENURE_DECLARE
  const void* built_in_modules;
  // Only without the GIL.
  void (*stop_the_world)(void* interpreter);
  void (*start_the_world)(void* interpreter);

  // Of a module that is built in, without importing it: that may run the program's finders. A new reference, or null.
  Reference built_in_function(std::string_view module, std::string_view function, const PythonLayout& layout) const;
};

enum class Kind : uint8_t {
  kPlain,
  kText,
  kInteger,
  kType,
  kDict,
  kSequence,  // or a set
  kDeque,
  kFunctionCache,
  kBoundedCache,
  kArray,  // NumPy's
  kThreadLocal,
  kFuture,  // asyncio's, or a task
  kFunction,
  kCode,
  kCell,
  kFrame,
  kGenerator,
  kTraceback,
  kWeak,     // a weak reference or proxy
  kHolding,  // these two are of tenure's own scripts
  kBlock,
};

struct Type {
  Reference object;
  std::string_view name;
  Kind kind;
  size_t size;                                 // of the fixed part of an instance
  int (*traverse)(Reference, Visitor, void*);  // null if the collector does not know its instances
};

class Objects {
 public:
  Objects(const Interpreter& python, const Calls& known_calls)
      : calls(known_calls), layout(*python.layout), python_(python) {}

  const Type& type_of(Reference object) {
    const Reference type = pointer(object, layout.object_type());
    const Type*& recent = recent_[reinterpret_cast<uintptr_t>(type) / 16 % recent_.size()];
    if (!recent || recent->object != type) recent = &examine(type);
    return *recent;
  }
  size_t header() const { return header_size(layout.free_threaded); }
  uint64_t references_to(Reference object) const;

  // Of a tuple, list, deque or dict.
  size_t length_of(Reference container) const { return field<size_t>(container, header()); }
  std::string text(Reference object);
  int64_t integer(Reference object);
  // Null unless it is a dict with that key.
  Reference item(Reference dict, const char* key);
  // Null if it has none. Python makes it now, if it has kept the values elsewhere.
  Reference dict_of(Reference object) const;
  // Calls `visit` with the name and value of each slot or member that has an object.
  void for_each_member(Reference object, const std::function<void(const char*, Reference)>& visit);
  // Only for types of Python's own, whose getters are C. `use` gets it, if there is one.
  void with_attribute(Reference object, std::string_view name, const std::function<void(Reference)>& use);

  // Calls `visit` with each variable that is set, and its name.
  using VariableVisitor = std::function<void(const std::string& name, Reference value)>;
  void for_each_local(const char* frame, const VariableVisitor& visit);
  // The frame inside a frame object or generator, or null.
  const char* frame_in(Reference object);
  std::string name_of_code(Reference code);
  std::vector<std::string> names_in(Reference code, std::string_view attribute);

  const Calls& calls;
  const PythonLayout& layout;

 private:
  const Type& examine(Reference type);
  Reference base_of(Reference type) const;

  const Interpreter& python_;
  std::unordered_map<Reference, Type> types_;
  std::array<const Type*, 1021> recent_{};
  std::unordered_map<Reference, std::vector<std::string>> locals_;
};

}  // namespace tenure::runtimes::python
