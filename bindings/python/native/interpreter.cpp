#include "interpreter.hpp"

#include <unistd.h>

#include <cstring>
#include <string>
#include <utility>
#include <vector>

namespace tenure::python {
namespace {

thread_local Call* current_call = nullptr;

// Once Python is ending, it stops a daemon thread that wants the GIL with pthread_exit. Unwinding through C++ frames
// would then abort the process, so the thread sleeps instead, as it does from Python 3.14 on.
template <class Function>
auto without_unwinding(Function function) noexcept {
  try {
    return function();
  } catch (...) {
    for (;;) pause();
  }
}

// `function` may use only Python's C API, and leaves an exception set to report it.
template <class Function>
void enter_python(PyObject* context, Function function) noexcept {
  if (!Py_IsInitialized()) return;
  without_unwinding([&] {
    const PyGILState_STATE gil = PyGILState_Ensure();
    Call* caller = std::exchange(current_call, nullptr);
    PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    function();
    if (PyErr_Occurred()) caller ? caller->keep_exception(context) : PyErr_WriteUnraisable(context);
    PyErr_Restore(type, value, traceback);
    current_call = caller;
    PyGILState_Release(gil);
  });
}

nb::object decoded(const std::string& text) {
  PyObject* made = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (!made) throw nb::python_error();
  return nb::steal(made);
}

[[noreturn]] void throw_error(tenure_status status, const nb::tuple& report, nb::object cause) {
  PyObject* error = without_unwinding(
      [&] { return PyObject_CallFunction(hooks.make_error, "sO", tenure_status_name(status), report.ptr()); });
  if (error) {
    if (cause) PyException_SetCause(error, cause.release().ptr());
    PyErr_SetObject(PyExceptionInstance_Class(error), error);
    Py_DECREF(error);
  }
  throw nb::python_error();
}

}  // namespace

Hooks hooks;

Call::Call(Gil gil) noexcept : released_(gil == Gil::kRelease ? PyEval_SaveThread() : nullptr) { current_call = this; }

tenure_status Call::finish(tenure_status status) {
  current_call = nullptr;
  if (released_) without_unwinding([&] { PyEval_RestoreThread(released_); });
  nb::object cause = nb::steal(cause_);
  if (status < 0) {
    const tenure_report* report = tenure_last_report();
    throw_error(status, report ? to_python(report) : nb::make_tuple(tenure_last_error(), nb::list()), std::move(cause));
  }
  if (cause) {
    PyErr_SetObject(PyExceptionInstance_Class(cause.ptr()), cause.ptr());
    without_unwinding([] { PyErr_WriteUnraisable(nullptr); });
  }
  return status;
}

void Call::keep_exception(PyObject* context) noexcept {
  if (cause_) return without_unwinding([&] { PyErr_WriteUnraisable(context); });
  PyObject *type = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &cause_, &traceback);
  PyErr_NormalizeException(&type, &cause_, &traceback);
  if (traceback) PyException_SetTraceback(cause_, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
}

void refuse(tenure_status status, const nb::str& message) {
  throw_error(status, nb::make_tuple(message, nb::list()), {});
}

std::optional<uint64_t> call_back(void* target, const char* method, uint64_t first,
                                  std::optional<uint64_t> second) noexcept {
  std::optional<uint64_t> answer;
  auto* object = static_cast<PyObject*>(target);
  enter_python(object, [&] {
    PyObject* result = PyObject_CallMethod(object, method, second ? "kk" : "k", first, second.value_or(0));
    if (!result) return;
    answer = PyLong_Check(result) ? PyLong_AsUnsignedLongLongMask(result) : 0;
    Py_DECREF(result);
  });
  return answer;
}

void drop(void* object) noexcept {
  enter_python(nullptr, [&] { Py_DECREF(static_cast<PyObject*>(object)); });
}

nb::tuple to_python(const tenure_report* report) {
  // Making Python objects may run finalizers, whose own failures would free this thread's last report.
  struct Copy {
    tenure_entry entry;
    std::string type, name, scope, function, file;
  };
  const std::string text = tenure_report_text(report);
  std::vector<Copy> copies;
  while (const tenure_entry* entry = tenure_report_entry(report, copies.size())) {
    copies.push_back({*entry, entry->type, entry->name, entry->scope, entry->function, entry->file});
  }
  nb::list rows;
  for (const auto& [entry, type, name, scope, function, file] : copies) {
    rows.append(nb::make_tuple(entry.role, entry.parent, entry.kind, entry.state, entry.accuracy,
                               tenure_space_name(entry.space), entry.limit_bytes, entry.handle, entry.count,
                               entry.bytes, decoded(type), decoded(name), decoded(scope), decoded(function),
                               decoded(file), entry.line));
  }
  return nb::make_tuple(decoded(text), rows);
}

uint64_t to_size(nb::handle value) {
  uint64_t bytes = 0;
  if (PyUnicode_Check(value.ptr())) {
    const char* text = to_text(value);
    checked(Gil::kKeep, [&] { return tenure_size_parse(text, &bytes); });
    return bytes;
  }
  const nb::object number = nb::steal(PyNumber_Index(value.ptr()));
  if (!number) throw nb::python_error();
  bytes = PyLong_AsUnsignedLongLong(number.ptr());
  if (bytes == UINT64_MAX && PyErr_Occurred()) {
    PyErr_Clear();
    refuse(TENURE_INVALID_ARGUMENT, nb::str("{} is negative or too large").format(number));
  }
  return bytes;
}

const char* to_text(nb::handle value) {
  if (value.is_none()) return nullptr;
  if (!PyUnicode_Check(value.ptr())) nb::raise_type_error("expected a str, not %s", nb::inst_name(value).c_str());
  Py_ssize_t length = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &length);
  if (!text) throw nb::python_error();
  if (std::memchr(text, 0, length)) refuse(TENURE_INVALID_ARGUMENT, nb::str("{!r} has a null character").format(value));
  return text;
}

}  // namespace tenure::python
