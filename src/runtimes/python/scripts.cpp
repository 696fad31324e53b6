#include "runtimes/python/scripts.hpp"

#include <unistd.h>
#include <atomic>
#include <stdexcept>
#include <vector>

#include "base/guest_thread.hpp"
#include "hook/symbols.hpp"
#include "runtimes/python/layout.hpp"

extern "C" int tenure_call_or_stay(int (*take_lock)());

namespace tenure::runtimes::python {
namespace {

struct ModuleSlot {
  int kind;
  void* value;
};
constexpr size_t kSlotsAfterHeader = 56;  // in a module's definition
constexpr int kExecuteSlot = 2;
constexpr int kFileInput = 257;

template <class Signature>
Signature* required(const char* name) {
  Signature* function = hook::function_anywhere<Signature>(name);
  if (!function) throw std::runtime_error(std::string("Python lacks ") + name);
  return function;
}

}  // namespace

int (*parse)(Object*, const char*, ...) = nullptr;
Object* (*build)(const char*, ...) = nullptr;
Object* (*call)(Object*, Object*) = nullptr;

Scripts::Scripts(Object* module, std::span<Method> methods) {
  parse = required<int(Object*, const char*, ...)>("PyArg_ParseTuple");
  build = required<Object*(const char*, ...)>("Py_BuildValue");
  call = required<Object*(Object*, Object*)>("PyObject_CallObject");
  const auto new_function = required<Object*(Method*, Object*, Object*)>("PyCFunction_NewEx");
  Object* builtins = required<Object*()>("PyEval_GetBuiltins")();
  names_ = build("{sssOsO}", "__name__", "tenure", "__builtins__", builtins, "module", module);
  for (Method& method : methods) define(method.name, new_function(&method, nullptr, nullptr));
}

void Scripts::define(const char* name, Object* value) {
  if (names_ && value) required<int(Object*, const char*, Object*)>("PyDict_SetItemString")(names_, name, value);
}

void Scripts::define_path(const char* name, const std::string& path) {
  define(name, required<Object*(const char*)>("PyUnicode_DecodeFSDefault")(path.c_str()));
}

bool Scripts::run(const char* source) {
  const auto compile = required<Object*(const char*, const char*, int)>("Py_CompileString");
  const auto evaluate = required<Object*(Object*, Object*, Object*)>("PyEval_EvalCode");
  const auto clear_error = required<void()>("PyErr_Clear");
  Object* code = names_ ? compile(source, "<tenure>", kFileInput) : nullptr;
  if (code && evaluate(code, names_, names_)) return true;
  clear_error();
  return false;
}

void when_filled(Object* result_of_init, int (*ready)(Object*)) {
  char* body = reinterpret_cast<char*>(result_of_init) +
               header_size(is_free_threaded(required<const char*()>("Py_GetVersion")()));
  // The header ends with the type.
  if (pointer(body - sizeof(void*), 0) != hook::find_anywhere("PyModuleDef_Type")) {
    ready(result_of_init);
    return;
  }
  // It is only a definition so far, and Python fills the module by running its slots.
  ModuleSlot*& slots = *reinterpret_cast<ModuleSlot**>(body + kSlotsAfterHeader);
  auto& extended = *new std::vector<ModuleSlot>;
  for (const ModuleSlot* slot = slots; slot && slot->kind; ++slot) {
    if (slot->value != reinterpret_cast<void*>(ready)) extended.push_back(*slot);
  }
  extended.insert(extended.end(), {{kExecuteSlot, reinterpret_cast<void*>(ready)}, {0, nullptr}});
  slots = extended.data();
}

void with_imported(const char* name, int (*ready)(Object*)) {
  static constinit std::atomic<pid_t> waiting = 0;
  const auto is_running = hook::function_anywhere<int()>("Py_IsInitialized");
  if (!is_running || !is_running()) return;
  const auto lock = required<int()>("PyGILState_Ensure");
  const auto unlock = required<void(int)>("PyGILState_Release");
  const auto modules = required<Object*()>("PyImport_GetModuleDict");
  const auto look_up = required<Object*(Object*, const char*)>("PyDict_GetItemString");
  const auto enter = [=] {
    const int state = tenure_call_or_stay(lock);
    if (Object* module = look_up(modules(), name)) ready(module);
    unlock(state);
    waiting = 0;
  };
  if (waiting.exchange(getpid()) != getpid() && start_guest_thread("tenure-attach", enter) != 0) waiting = 0;
  for (int waits = 0; waiting && waits < 300; ++waits) usleep(1000);
}

}  // namespace tenure::runtimes::python
