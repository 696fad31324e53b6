// models.h. A recipe is the Python object that a model's callbacks go to, and a model is known by a number.
#include <dlfcn.h>

#include <array>
#include <cstring>
#include <vector>

#include "convert.hpp"
#include "sites.hpp"

namespace tenure::python {
namespace {

constexpr size_t kMostInOneLease = 64;

uint64_t number_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// A recipe gives its message through `write_text`.
struct TextPlace {
  char* text;
  size_t size;
};

int load(void* recipe, tenure_load* result) {
  const TextPlace place{result->error, sizeof result->error};
  result->object = reinterpret_cast<void*>(call_back(recipe, "load", number_of(&place)).value_or(0));
  return !result->object;
}

int unload(void* model, void* recipe) {
  return static_cast<int>(call_back(recipe, "unload", number_of(model)).value_or(1));
}

uint32_t check(void* model, void* recipe, uint32_t question, char* holder, size_t size) {
  const TextPlace place{holder, size};
  const auto life = question == TENURE_CHECK_NAME ? call_back(recipe, "name", number_of(model), number_of(&place))
                                                  : call_back(recipe, "check", number_of(model), question);
  return static_cast<uint32_t>(life.value_or(TENURE_MODEL_GONE));
}

void write_text(uint64_t address, const nb::bytes& text) {
  const auto& place = *reinterpret_cast<const TextPlace*>(address);
  place.text[std::string_view(text.c_str(), text.size()).copy(place.text, place.size - 1)] = '\0';
}

void add(tenure_models models, nb::handle name, nb::handle recipe, const nb::args& rest) {
  const nb::bytes file = rest[1];
  const tenure_model model{sizeof model, here(),         load,           unload, recipe.ptr(), to_text(rest[0]),
                           file.c_str(), Field{rest[2]}, Field{rest[3]}, check,  drop};
  nb::object reference = nb::borrow(recipe);
  checked(Gil::kRelease, [&, text = to_text(name)] { return tenure_models_add(models, text, &model); });
  reference.release();
}

void notify(void* callback) {
  call_back(callback, "__call__", 0);
  drop(callback);
}

// Empty while the lease is pending.
nb::list numbers_of(tenure_status status, void* const* models, size_t count) {
  nb::list numbers;
  for (size_t at = 0; status == TENURE_OK && at < count; ++at) numbers.append(number_of(models[at]));
  return numbers;
}

nb::tuple request(tenure_models models, const nb::tuple& names, uint32_t timeout_ms, tenure_site site,
                  nb::handle callback) {
  std::vector<const char*> texts;
  for (const nb::handle name : names) texts.push_back(to_text(name));
  std::array<void*, kMostInOneLease> objects;
  tenure_model_lease lease = 0;
  nb::object reference = nb::borrow(callback);
  const tenure_status status = checked(Gil::kKeep, [&] {
    return tenure_models_request(models, texts.data(), texts.size(), timeout_ms, site,
                                 callback.is_none() ? nullptr : notify, callback.ptr(), &lease, objects.data());
  });
  if (status == TENURE_PENDING && !callback.is_none()) reference.release();
  return nb::make_tuple(lease, numbers_of(status, objects.data(), texts.size()));
}

nb::list await_lease(tenure_model_lease lease, uint32_t wait_ms, size_t count) {
  std::array<void*, kMostInOneLease> objects;
  const tenure_status status =
      checked(Gil::kRelease, [&] { return tenure_models_await(lease, wait_ms, objects.data()); });
  return numbers_of(status, objects.data(), std::min(count, objects.size()));
}

nb::tuple stats(tenure_models models, nb::handle name, tenure_space space) {
  tenure_model_stats found{sizeof found};
  checked(Gil::kKeep, [&, text = to_text(name)] { return tenure_models_stats(models, text, space, &found); });
  return nb::make_tuple(found.loaded, found.live_bytes, found.unreturned_bytes, found.size_bytes, found.peak_bytes,
                        found.budget_bytes, found.hits, found.waits, found.loads, found.evictions, found.failures,
                        found.load_nanoseconds, found.wait_nanoseconds);
}

// A reference that no walk of the heap sees.
nb::capsule conceal(nb::handle object) {
  return {object.inc_ref().ptr(), [](void* kept) noexcept { Py_DECREF(static_cast<PyObject*>(kept)); }};
}

nb::bytes name_holder(const nb::capsule& concealed) {
  std::array<char, 1024> text{};
  checked(Gil::kRelease, [&, object = concealed.data()] {
    return tenure_name_holder(TENURE_PYTHON, nullptr, object, text.data(), text.size());
  });
  return nb::bytes(text.data());
}

// From 3.14 on, a frame keeps each value that was overwritten from outside, in a tuple, in case its stack has borrowed
// that. Between statements, as at the start of a `with`, it has borrowed nothing.
void forget_overwritten(nb::handle frame, nb::handle value) {
  const auto traverse = reinterpret_cast<traverseproc>(PyType_GetSlot(Py_TYPE(frame.ptr()), Py_tp_traverse));
  const visitproc forget = [](PyObject* kept, void* unwanted) {
    const Py_ssize_t last = PyTuple_CheckExact(kept) && Py_REFCNT(kept) == 1 ? PyTuple_Size(kept) - 1 : -1;
    if (last >= 0 && PyTuple_GetItem(kept, last) == unwanted) PyTuple_SetItem(kept, last, Py_NewRef(Py_None));
    return 0;
  };
  traverse(frame.ptr(), forget, value.ptr());
}

// Sets a function's variable to None if `is_wanted` has the id of its value. Before 3.13 that goes through a copy of
// all its variables, so no other thread may run meanwhile.
void clear_variable(nb::handle frame, const nb::str& name, const nb::set& wanted) {
  const nb::object variables = frame.attr("f_locals");
  const nb::object value = nb::steal(PyObject_GetItem(variables.ptr(), name.ptr()));
  PyErr_Clear();
  if (value && wanted.contains(number_of(value.ptr()))) {
    variables[name] = nb::none();
    // The stable ABI lacks this function, and only the versions that make a copy need it.
    static const auto write_back =
        reinterpret_cast<void (*)(PyObject*, int)>(dlsym(RTLD_DEFAULT, "PyFrame_LocalsToFast"));
    if (!PyDict_CheckExact(variables.ptr())) {
      forget_overwritten(frame, value);
    } else if (write_back) {
      write_back(frame.ptr(), 0);
    }
  }
  // The copy would keep every variable's present value alive.
  if (PyDict_CheckExact(variables.ptr())) PyDict_Clear(variables.ptr());
}

}  // namespace

void bind_models(nb::module_& module) {
  module.def("models_add", add);
  module.def("models_request", request, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("models_await", await_lease);
  module.def("models_stats", stats, nb::arg(), nb::arg().none(), nb::arg());
  define_question(module, "models_create", tenure_models_create);
  define_question(module, "models_why", tenure_models_why);
  define_command(module, "models_pin", tenure_models_pin, Gil::kKeep);
  define_command(module, "models_release", tenure_models_release, Gil::kKeep);
  define_command(module, "models_unload", tenure_models_unload);
  define_command(module, "models_close", tenure_models_close);
  module.def("write_text", write_text);
  module.def("conceal", conceal);
  module.def("reference_count",
             [](const nb::capsule& concealed) { return Py_REFCNT(static_cast<PyObject*>(concealed.data())); });
  module.def("name_holder", name_holder);
  module.def("clear_variable", clear_variable);
}

}  // namespace tenure::python
