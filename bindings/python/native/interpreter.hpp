// Crossing between Python and libtenure: the GIL, failures and callbacks.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "tenure/core.h"

namespace tenure::python {

namespace nb = nanobind;

// What the package gives the extension at import. They are never released.
struct Hooks {
  PyObject* buffer_type;
  PyObject* close_results;
  PyObject* make_error;
  PyObject* on_abandoned;
  PyObject* on_pressure;
};
extern Hooks hooks;

// Calls that may wait or run destructors release the GIL. For the others that would cost more than the call.
enum class Gil { kKeep, kRelease };

// One call of the C ABI. It collects what a Python destructor raises meanwhile, as the cause of the call's error.
class Call {
 public:
  explicit Call(Gil gil) noexcept;
  Call(const Call&) = delete;
  // Takes the GIL back, and throws the package's exception for a failure.
  tenure_status finish(tenure_status status);
  // Takes the exception that is set. Any after the first is printed.
  void keep_exception(PyObject* context) noexcept;

 private:
  PyThreadState* released_;
  PyObject* cause_ = nullptr;
};

template <class Function>
tenure_status checked(Gil gil, Function function) {
  Call call(gil);
  return call.finish(function());
}

[[noreturn]] void refuse(tenure_status status, const nb::str& message);

// Calls `target.method(*arguments)` from any thread. Gives the result if that is an int, else zero; and nothing if the
// method raised, or if Python has ended.
std::optional<uint64_t> call_back(void* target, const char* method, uint64_t first,
                                  std::optional<uint64_t> second = {}) noexcept;
// Drops a reference from any thread.
void drop(void* object) noexcept;

// (text, rows), where a row has the fields of an entry.
nb::tuple to_python(const tenure_report* report);

// An int, or a text such as "64M".
uint64_t to_size(nb::handle value);
// UTF-8 that lives as long as `value`. Null for None.
const char* to_text(nb::handle value);

// Each of these adds its part to the module.
void bind_exchange(nb::module_& module);
void bind_handle(nb::module_& module);
void bind_models(nb::module_& module);

}  // namespace tenure::python
