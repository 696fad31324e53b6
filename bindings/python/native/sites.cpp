// clang-format off
#include <Python.h>
#include <frameobject.h>
// clang-format on

#include "sites.hpp"

#include <array>
#include <utility>

namespace tenure::python {
namespace {

constexpr tenure_site kInPackage = 0;
constexpr int kCacheBits = 12;

// It has a reference to `code`, so that no other code object gets that address.
struct Cached {
  PyObject* code;
  int instruction;
  tenure_site site;
};

std::array<Cached, size_t{1} << kCacheBits> cache;
const std::string* package_folder = nullptr;
bool capturing = true;

#ifdef Py_LIMITED_API
// The stable ABI has these only as attributes, which fail only for want of memory.
PyObject* attribute_of(PyFrameObject* frame, PyObject* name) {
  PyObject* value = name ? PyObject_GetAttr(reinterpret_cast<PyObject*>(frame), name) : nullptr;
  if (!value) PyErr_Clear();
  return value;
}

int instruction_of(PyFrameObject* frame) {
  static PyObject* const name = PyUnicode_InternFromString("f_lasti");
  PyObject* value = attribute_of(frame, name);
  const int instruction = value ? static_cast<int>(PyLong_AsLong(value)) : -1;
  Py_XDECREF(value);
  return instruction;
}

PyFrameObject* caller_of(PyFrameObject* frame) {
  static PyObject* const name = PyUnicode_InternFromString("f_back");
  PyObject* caller = attribute_of(frame, name);
  if (caller != Py_None) return reinterpret_cast<PyFrameObject*>(caller);
  Py_DECREF(caller);
  return nullptr;
}
#else
#if PY_VERSION_HEX >= 0x030B0000
int instruction_of(PyFrameObject* frame) { return PyFrame_GetLasti(frame); }
#else
int instruction_of(PyFrameObject* frame) { return frame->f_lasti; }
#endif
PyFrameObject* caller_of(PyFrameObject* frame) { return PyFrame_GetBack(frame); }
#endif

constexpr const char* kFunctionName = PY_VERSION_HEX >= 0x030B0000 ? "co_qualname" : "co_name";

tenure_site register_site(PyFrameObject* frame, PyObject* code) {
  PyObject* path = PyObject_GetAttrString(code, "co_filename");
  PyObject* file = path ? PyUnicode_EncodeFSDefault(path) : nullptr;
  PyObject* name = file ? PyObject_GetAttrString(code, kFunctionName) : nullptr;
  const char* function = name ? PyUnicode_AsUTF8AndSize(name, nullptr) : nullptr;
  tenure_site site = TENURE_NO_SITE;
  if (!function) {
    PyErr_Clear();
  } else if (std::string_view(PyBytes_AsString(file)).starts_with(*package_folder)) {
    site = kInPackage;
  } else {
    const auto line = static_cast<uint32_t>(std::max(PyFrame_GetLineNumber(frame), 0));
    const tenure_frame place{sizeof place, TENURE_PYTHON, function, PyBytes_AsString(file), line};
    if (tenure_site_register(&place, 1, &site) < 0) site = TENURE_NO_SITE;
  }
  for (PyObject* reference : {name, file, path}) Py_XDECREF(reference);
  return site;
}

tenure_site site_of(PyFrameObject* frame) {
  auto* code = reinterpret_cast<PyObject*>(PyFrame_GetCode(frame));
  const int instruction = instruction_of(frame);
  const uint64_t hash = (reinterpret_cast<uintptr_t>(code) + instruction) * 0x9e3779b97f4a7c15;
  Cached& cached = cache[hash >> (64 - kCacheBits)];
  const bool known = cached.code == code && cached.instruction == instruction;
  const Cached found{code, instruction, known ? cached.site : register_site(frame, code)};
  PyObject* replaced = std::exchange(cached, found).code;
  Py_XDECREF(replaced);
  return found.site;
}

}  // namespace

void set_package_folder(std::string folder) { package_folder = new std::string(std::move(folder)); }

void capture_sites(bool enabled) { capturing = enabled; }

tenure_site here() noexcept {
  if (!capturing) return TENURE_NO_SITE;
  for (PyFrameObject* frame = PyEval_GetFrame(); frame;) {
    if (const tenure_site site = site_of(frame); site != kInPackage) return site;
    frame = caller_of(frame);
    // A running frame has another reference.
    Py_XDECREF(reinterpret_cast<PyObject*>(frame));
  }
  return TENURE_NO_SITE;
}

}  // namespace tenure::python
