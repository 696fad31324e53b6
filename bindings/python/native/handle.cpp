// The base of every scope and object, with the two calls that loops make: allocate and close. It is a plain extension
// type, which is quicker to make than a nanobind class and can share a subclass with Exporter.
#include <string>
#include <string_view>

#include "interpreter.hpp"
#include "sites.hpp"
#include "tenure/buffer.h"

// clang-format off
#include <structmember.h>
// clang-format on

namespace tenure::python {
namespace {

// From this size on, the pool may go to the system, and other threads should run meanwhile.
constexpr uint64_t kLargeBytes = 1 << 20;

struct Handle {
  PyObject base;
  tenure_handle handle;
  PyObject* owner;     // its owner's wrapper, which it keeps reachable; null for the process scope
  tenure_space space;  // where it allocates by default
  bool owns;           // this wrapper made it, and has not closed it
  bool closes_quickly;
};

PyTypeObject* handle_type = nullptr;

Handle& handle_of(PyObject* object) { return *reinterpret_cast<Handle*>(object); }

Handle& checked_handle(nb::handle object) {
  if (PyObject_TypeCheck(object.ptr(), handle_type)) return handle_of(object.ptr());
  nb::raise_type_error("expected a scope or object of tenure, not %s", nb::inst_name(object).c_str());
}

void set_owner(Handle& self, Handle& owner) {
  PyObject* earlier =
      std::exchange(self.owner, owner.handle == tenure_process_scope() ? nullptr : Py_NewRef(&owner.base));
  Py_XDECREF(earlier);
}

// Whether tenure's own thread may have been given something to close. It may need the GIL for that.
bool has_abandoned = false;

template <class Function>
PyObject* translating(Function function) {
  try {
    return function();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  return nullptr;
}

uint32_t flag_named(std::string_view option) {
  constexpr std::pair<std::string_view, uint32_t> kFlags[] = {{"zeroed", TENURE_ZEROED},
                                                              {"long_lived", TENURE_LONG_LIVED},
                                                              {"mirrored", TENURE_MIRRORED},
                                                              {"pinned_mirror", TENURE_PINNED_MIRROR},
                                                              {"encoded", TENURE_ENCODED}};
  for (const auto& [name, flag] : kFlags) {
    if (name == option) return flag;
  }
  nb::raise_type_error("a buffer has no option '%s'; see tenure.BufferOptions", std::string(option).c_str());
}

// Returns the size.
uint64_t read_arguments(PyObject* const* arguments, Py_ssize_t count, PyObject* keywords,
                        tenure_buffer_options& options) {
  nb::handle size = count ? arguments[0] : nullptr;
  Py_ssize_t sizes = count;
  for (Py_ssize_t index = 0; keywords && index < PyTuple_Size(keywords); ++index) {
    const std::string_view option = to_text(PyTuple_GetItem(keywords, index));
    const nb::handle value = arguments[count + index];
    if (option == "name") {
      options.name = to_text(value);
    } else if (option == "space") {
      checked(Gil::kKeep, [&, name = to_text(value)] { return tenure_space_parse(name, &options.space); });
    } else if (option == "alignment") {
      options.alignment = to_size(value);
    } else if (option == "stream") {
      options.stream = value.is_none() ? 0 : checked_handle(value).handle;
    } else if (option == "size") {
      size = value;
      ++sizes;
    } else if (const uint32_t flag = flag_named(option); nb::bool_(value)) {
      options.flags |= flag;
    }
  }
  if (sizes != 1) nb::raise_type_error("a buffer takes one size, and then options by keyword");
  return to_size(size);
}

template <auto kMake>
PyObject* make_buffer(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  return translating([&]() -> PyObject* {
    Handle& owner = handle_of(self);
    tenure_buffer_options options{sizeof options, here(), nullptr, owner.space};
    const uint64_t bytes = read_arguments(arguments, count, keywords, options);
    auto* type = reinterpret_cast<PyTypeObject*>(hooks.buffer_type);
    nb::object buffer = nb::steal(PyType_GenericAlloc(type, 0));
    if (!buffer) return nullptr;
    Handle& made = handle_of(buffer.ptr());
    made.closes_quickly = options.space == TENURE_HOST && !options.stream && bytes < kLargeBytes;
    if (std::exchange(has_abandoned, false)) checked(Gil::kRelease, tenure_drain);
    checked(made.closes_quickly ? Gil::kKeep : Gil::kRelease,
            [&] { return kMake(owner.handle, bytes, &options, &made.handle); });
    set_owner(made, owner);
    made.owns = true;
    return buffer.release().ptr();
  });
}

PyObject* close(PyObject* object, PyObject*) {
  return translating([&] {
    Handle& self = handle_of(object);
    self.owns = false;
    const tenure_status result =
        checked(self.closes_quickly ? Gil::kKeep : Gil::kRelease, [&] { return tenure_close(self.handle); });
    return Py_NewRef(PyTuple_GetItem(hooks.close_results, result));
  });
}

PyObject* enter(PyObject* self, PyObject*) { return Py_NewRef(self); }

PyObject* leave(PyObject* self, PyObject* const*, Py_ssize_t) {
  PyObject* result = close(self, nullptr);
  if (!result) return nullptr;
  Py_DECREF(result);
  Py_RETURN_NONE;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(handle_of(self).owner);
  return 0;
}

// There is no tp_clear, since owners form no cycle.
void deallocate(PyObject* object) {
  PyObject_GC_UnTrack(object);
  const Handle& self = handle_of(object);
  // What has an owner is left to that owner in any case, so tenure's thread need not wake for it.
  if (self.owns && !self.owner) {
    call_back(hooks.on_abandoned, "__call__", self.handle);
    has_abandoned = true;
  }
  Py_XDECREF(self.owner);
  PyTypeObject* type = Py_TYPE(object);
  PyObject_GC_Del(object);
  Py_DECREF(type);
}

template <class Function>
PyCFunction method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

}  // namespace

void bind_handle(nb::module_& module) {
  static PyMethodDef methods[] = {
      {"allocate", method(make_buffer<tenure_allocate>), METH_FASTCALL | METH_KEYWORDS,
       "allocate($self, size, **options)\n--\n\nA buffer that this owns. The options are those of BufferOptions."},
      {"_derive", method(make_buffer<tenure_derive>), METH_FASTCALL | METH_KEYWORDS, nullptr},
      {"close", close, METH_NOARGS,
       "close($self)\n--\n\nCloses this and all that it owns. Returns RELEASED, HELD or ALREADY_CLOSED."},
      {"__enter__", enter, METH_NOARGS, nullptr},
      {"__exit__", method(leave), METH_FASTCALL, nullptr},
      {}};
  static PyMemberDef members[] = {
      {"handle", T_ULONGLONG, offsetof(Handle, handle), READONLY, "The number that the C API knows it by."},
      {"_handle", T_ULONGLONG, offsetof(Handle, handle)},
      {"_owner", T_OBJECT, offsetof(Handle, owner), READONLY},
      {"_space", T_UINT, offsetof(Handle, space)},
      {"_owns", T_BOOL, offsetof(Handle, owns)},
      {}};
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
                         {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                         {Py_tp_methods, methods},
                         {Py_tp_members, members},
                         {}};
  PyType_Spec spec{"tenure._native.Handle", sizeof(Handle), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
  const nb::handle type = PyType_FromSpec(&spec);
  if (!type) throw nb::python_error();
  module.attr("Handle") = type;
  handle_type = reinterpret_cast<PyTypeObject*>(type.ptr());

  module.def("set_owner",
             [](nb::handle self, nb::handle owner) { set_owner(checked_handle(self), checked_handle(owner)); });
  module.def("handle_of", [](nb::handle thing) { return checked_handle(thing).handle; }, nb::arg().none());
}

}  // namespace tenure::python
