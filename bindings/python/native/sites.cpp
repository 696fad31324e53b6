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
  PyCodeObject* code;
  int instruction;
  tenure_site site;
};

std::array<Cached, size_t{1} << kCacheBits> cache;
const std::string* package_folder = nullptr;
bool capturing = true;

#if PY_VERSION_HEX >= 0x030B0000
int instruction_of(PyFrameObject* frame) { return PyFrame_GetLasti(frame); }
PyObject* function_of(const PyCodeObject* code) { return code->co_qualname; }
#else
int instruction_of(PyFrameObject* frame) { return frame->f_lasti; }
PyObject* function_of(const PyCodeObject* code) { return code->co_name; }
#endif

tenure_site register_site(PyFrameObject* frame, const PyCodeObject* code) {
  PyObject* file = PyUnicode_EncodeFSDefault(code->co_filename);
  const char* function = file ? PyUnicode_AsUTF8(function_of(code)) : nullptr;
  tenure_site site = TENURE_NO_SITE;
  if (!function) {
    PyErr_Clear();
  } else if (std::string_view(PyBytes_AS_STRING(file)).starts_with(*package_folder)) {
    site = kInPackage;
  } else {
    const auto line = static_cast<uint32_t>(std::max(PyFrame_GetLineNumber(frame), 0));
    const tenure_frame place{sizeof place, TENURE_PYTHON, function, PyBytes_AS_STRING(file), line};
    if (tenure_site_register(&place, 1, &site) < 0) site = TENURE_NO_SITE;
  }
  Py_XDECREF(file);
  return site;
}

tenure_site site_of(PyFrameObject* frame) {
  PyCodeObject* code = PyFrame_GetCode(frame);
  const int instruction = instruction_of(frame);
  const uint64_t hash = (reinterpret_cast<uintptr_t>(code) + instruction) * 0x9e3779b97f4a7c15;
  Cached& cached = cache[hash >> (64 - kCacheBits)];
  const bool known = cached.code == code && cached.instruction == instruction;
  const Cached found{code, instruction, known ? cached.site : register_site(frame, code)};
  PyCodeObject* replaced = std::exchange(cached, found).code;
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
    frame = PyFrame_GetBack(frame);
    // A running frame has another reference.
    Py_XDECREF(frame);
  }
  return TENURE_NO_SITE;
}

}  // namespace tenure::python
