// The buffer protocol and DLPack, both ways.
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "interpreter.hpp"

namespace tenure::python {
namespace {

using Dtype = std::tuple<uint8_t, uint8_t, uint16_t>;
using Device = std::pair<int, int>;

// The view belongs to what `_export` returns, which has the lease. So a consumer that keeps only the view's object, as
// torch.frombuffer does, keeps the lease too.
int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  // numpy.ndarray(buffer=...) asks in just this way, lets go of the view at once, and keeps the address and `self`.
  const bool keeps_only_self = (flags & ~PyBUF_WRITABLE) == PyBUF_ANY_CONTIGUOUS;
  PyObject* exported = PyObject_CallMethod(self, "_export", "O", keeps_only_self ? Py_True : Py_False);
  const int result = exported ? PyObject_GetBuffer(exported, view, flags) : -1;
  Py_XDECREF(exported);
  return result;
}

// Never called, but numpy.frombuffer keeps its view only if the type has one.
void release_buffer(PyObject*, Py_buffer*) {}

template <class... Access>
nb::object export_array(uintptr_t address, const std::vector<size_t>& shape, Dtype dtype, Device device,
                        nb::handle lease) {
  const auto [code, bits, lanes] = dtype;
  return nb::ndarray<nb::array_api, Access...>(reinterpret_cast<void*>(address), shape.size(), shape.data(), lease,
                                               nullptr, {code, bits, lanes}, device.first, device.second)
      .cast(nb::rv_policy::reference);
}

// Only the versioned struct has flags.
void mark_copied(const nb::capsule& capsule) {
  struct Head {
    uint32_t major, minor;
    void *context, *deleter;
    uint64_t flags;
  };
  constexpr uint64_t kIsCopied = 2;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned")) static_cast<Head*>(capsule.data())->flags |= kIsCopied;
}

// Consumes the capsule. The last item keeps the producer's memory alive.
nb::tuple import_array(const nb::capsule& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") &&
      *static_cast<const uint32_t*>(capsule.data()) != nb::dlpack::major_version) {
    throw nb::buffer_error("the array has a later major version of DLPack than 1");
  }
  nb::ndarray<nb::c_contig> array;
  if (!nb::try_cast(capsule, array, false)) {
    nb::ndarray<nb::ro, nb::c_contig> read_only;
    throw nb::buffer_error(nb::try_cast(capsule, read_only, false) ? "the array is read-only"
                                                                   : "the array is not C-contiguous");
  }
  const nb::dlpack::dtype dtype = array.dtype();
  const nb::capsule kept(new auto(array), [](void* held) noexcept { delete static_cast<decltype(array)*>(held); });
  return nb::make_tuple(
      reinterpret_cast<uintptr_t>(array.data()), std::vector(array.shape_ptr(), array.shape_ptr() + array.ndim()),
      Dtype(dtype.code, dtype.bits, dtype.lanes), Device(array.device_type(), array.device_id()), kept);
}

}  // namespace

void bind_exchange(nb::module_& module) {
  PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
                         {Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
                         {}};
  PyType_Spec spec{"tenure._native.Exporter", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  const nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type) throw nb::python_error();
  module.attr("Exporter") = type;

  module.def("export_writable", export_array<>);
  module.def("export_read_only", export_array<nb::ro>);
  module.def("mark_copied", mark_copied);
  module.def("import_array", import_array);
  module.def("address_of", [](nb::handle view) {
    if (!PyMemoryView_Check(view.ptr())) throw nb::type_error("expected a memoryview");
    Py_buffer buffer;
    if (PyObject_GetBuffer(view.ptr(), &buffer, PyBUF_FULL_RO) < 0) throw nb::python_error();
    const auto address = reinterpret_cast<uintptr_t>(buffer.buf);
    PyBuffer_Release(&buffer);
    return address;
  });
}

}  // namespace tenure::python
