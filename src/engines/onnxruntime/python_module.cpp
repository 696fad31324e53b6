#include "engines/onnxruntime/python_module.hpp"

#include <atomic>
#include <stdexcept>
#include <vector>

#include "base/modules.hpp"
#include "engines/onnxruntime/arenas.hpp"
#include "engines/onnxruntime/values.hpp"
#include "engines/pooling.hpp"

extern "C" const char tenure_watch_module_source[];
asm(".section .rodata\n.hidden tenure_watch_module_source\ntenure_watch_module_source:\n"
    ".incbin \"" TENURE_WATCH_MODULE "\"\n.byte 0\n.previous");
extern "C" const char tenure_pool_module_source[];
asm(".section .rodata\n.hidden tenure_pool_module_source\ntenure_pool_module_source:\n"
    ".incbin \"" TENURE_POOL_MODULE "\"\n.byte 0\n.previous");

namespace tenure::engines::onnxruntime {
namespace {

// All of this is in Python's stable ABI.
struct PyObject {
  intptr_t references;
  const void* type;
};
struct MethodDefinition {
  const char* name;
  PyObject* (*function)(PyObject*, PyObject*);
  int flags = 1;  // METH_VARARGS
  const char* documentation = nullptr;
};
struct ModuleSlot {
  int kind;
  void* value;
};
struct ModuleDefinition {
  void* head[9];
  ModuleSlot* slots;
};
constexpr int kExecuteSlot = 2;
constexpr int kFileInput = 257;

template <class Signature>
Signature* python(const char* name) {
  void* function = find_anywhere(name);
  if (!function) throw std::runtime_error(std::string("Python lacks ") + name);
  return reinterpret_cast<Signature*>(function);
}

int (*parse)(PyObject*, const char*, ...) = nullptr;
PyObject* (*build)(const char*, ...) = nullptr;
constinit std::atomic<PyObject* (*)()> original_init = nullptr;

PyObject* on_made(PyObject*, PyObject* arguments) {
  unsigned long long key = 0;
  unsigned long long bytes = 0;
  int is_session = 0;
  if (!parse(arguments, "KpK", &key, &is_session, &bytes)) return nullptr;
  observe([&] {
    made(reinterpret_cast<const void*>(key), {is_session ? kSessionType : kValueType, here(), bytes, "host",
                                              is_session ? record::Accuracy::kDeclared : record::Accuracy::kExact});
  });
  return build("");
}

PyObject* on_released(PyObject*, PyObject* arguments) {
  unsigned long long key = 0;
  if (!parse(arguments, "K", &key)) return nullptr;
  observe([&] { releasing(reinterpret_cast<const void*>(key)); });
  return build("");
}

PyObject* on_refuse_model(PyObject*, PyObject* arguments) {
  unsigned long long bytes = 0;
  tenure::adapters::Message message;
  return parse(arguments, "K", &bytes) ? build("z", adapters()->refuse_model(bytes, message)) : nullptr;
}

PyObject* on_trim_malloc(PyObject*, PyObject*) {
  trim_malloc();
  return build("");
}

PyObject* on_notice(PyObject*, PyObject* arguments) {
  const char* text = nullptr;
  if (!parse(arguments, "s", &text)) return nullptr;
  observe([&] { notice(text); });
  return build("");
}

bool run_source(const char* source, PyObject* names) {
  PyObject* code =
      names ? python<PyObject*(const char*, const char*, int)>("Py_CompileString")(source, "<tenure>", kFileInput)
            : nullptr;
  if (code && python<PyObject*(PyObject*, PyObject*, PyObject*)>("PyEval_EvalCode")(code, names, names)) return true;
  python<void()>("PyErr_Clear")();
  return false;
}

// What it makes is never released, like the module itself.
bool run_script(PyObject* module) {
  static constinit MethodDefinition methods[] = {{"made", on_made},
                                                 {"released", on_released},
                                                 {"refuse_model", on_refuse_model},
                                                 {"trim_malloc", on_trim_malloc},
                                                 {"notice", on_notice}};
  parse = python<int(PyObject*, const char*, ...)>("PyArg_ParseTuple");
  build = python<PyObject*(const char*, ...)>("Py_BuildValue");
  const auto function = python<PyObject*(MethodDefinition*, PyObject*, PyObject*)>("PyCFunction_NewEx");
  const std::string agent = module_at(methods).value_or(Module{}).path();
  const std::string library = agent.substr(0, agent.rfind('/')) + "/libtenure-onnxruntime.so";
  PyObject* names =
      build("{sssOsOsN}", "__name__", "tenure", "__builtins__", python<PyObject*()>("PyEval_GetBuiltins")(), "module",
            module, "library", python<PyObject*(const char*)>("PyUnicode_DecodeFSDefault")(library.c_str()));
  for (MethodDefinition& method : methods) {
    PyObject* callable = names ? function(&method, nullptr, nullptr) : nullptr;
    if (callable) python<int(PyObject*, const char*, PyObject*)>("PyDict_SetItemString")(names, method.name, callable);
  }
  const bool watches = run_source(tenure_watch_module_source, names);
  if (pooling() && !run_source(tenure_pool_module_source, names))
    notice("This version of ONNX Runtime's Python module is not known, and its sessions may be outside the pool.");
  return watches;
}

int watch_module(PyObject* module) {
  observe([&] {
    if (!run_script(module))
      notice("This version of ONNX Runtime's Python module is not known, and is not fully watched.");
  });
  return 0;
}

PyObject* init() {
  PyObject* result = original_init.load()();
  if (!result) return nullptr;
  if (result->type != find_anywhere("PyModuleDef_Type")) {
    watch_module(result);
    return result;
  }
  // It is only a definition so far, and Python fills the module by running its slots.
  observe([&] {
    ModuleSlot*& slots = reinterpret_cast<ModuleDefinition*>(result)->slots;
    auto& extended = *new std::vector<ModuleSlot>;
    for (const ModuleSlot* slot = slots; slot && slot->kind; ++slot) {
      if (slot->value != reinterpret_cast<void*>(watch_module)) extended.push_back(*slot);
    }
    extended.insert(extended.end(), {{kExecuteSlot, reinterpret_cast<void*>(watch_module)}, {0, nullptr}});
    slots = extended.data();
  });
  return result;
}

}  // namespace

void* wrap_python_module(void* original) {
  if (!watching()) return original;
  original_init = reinterpret_cast<PyObject* (*)()>(original);
  return reinterpret_cast<void*>(init);
}

}  // namespace tenure::engines::onnxruntime
