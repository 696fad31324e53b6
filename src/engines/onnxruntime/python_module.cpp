#include "engines/onnxruntime/python_module.hpp"

#include "base/modules.hpp"
#include "base/text.hpp"
#include "engines/cuda/allocations.hpp"
#include "engines/hooking.hpp"
#include "engines/onnxruntime/descriptor.hpp"
#include "engines/onnxruntime/pooling.hpp"
#include "engines/onnxruntime/session_meter.hpp"
#include "hook/model_identity.hpp"
#include "runtimes/python/stacks.hpp"

TENURE_EMBED_SCRIPT(tenure_onnxruntime_watch_script, "watch_module.py");
TENURE_EMBED_SCRIPT(tenure_onnxruntime_pool_script, "pool_module.py");

namespace tenure::engines::onnxruntime {
namespace {

using runtimes::python::build;
using runtimes::python::parse;
using PyObject = runtimes::python::Object;

PyObject* on_session_made(PyObject*, PyObject* arguments) {
  unsigned long long key = 0;
  unsigned long long bytes = 0;
  const char* path = nullptr;
  unsigned long long contents = 0;
  if (!parse(arguments, "KKyK", &key, &bytes, &path, &contents)) return nullptr;
  observe([&] {
    made(reinterpret_cast<const void*>(key), {&kSessionType, here(), bytes, "host", record::Accuracy::kDeclared, false,
                                              *path ? hook::identity_of_file(path) : contents, file_name(path)});
  });
  return build("");
}

PyObject* on_value_made(PyObject*, PyObject* arguments) {
  unsigned long long key = 0;
  unsigned long long bytes = 0;
  unsigned stack = 0;
  const char* space = "host";
  int borrowed = 0;
  if (!parse(arguments, "KKI|sp", &key, &bytes, &stack, &space, &borrowed)) return nullptr;
  observe([&] {
    made(reinterpret_cast<const void*>(key),
         {&kValueType, stack ? StackId{stack} : here(), bytes, space, record::Accuracy::kExact, borrowed != 0});
  });
  return build("");
}

PyObject* on_device_at(PyObject*, PyObject* arguments) {
  unsigned long long address = 0;
  if (!parse(arguments, "K", &address)) return nullptr;
  std::optional<int> device;
  observe([&] { device = source<cuda::Allocations>().device_at(address); });
  return build("i", device.value_or(-1));
}

PyObject* on_resized(PyObject*, PyObject* arguments) {
  unsigned long long key = 0;
  long long change = 0;
  if (!parse(arguments, "KL", &key, &change)) return nullptr;
  observe([&] { hook::resized(reinterpret_cast<const void*>(key), change); });
  return build("");
}

PyObject* on_measure(PyObject*, PyObject* arguments) {
  PyObject* function = nullptr;
  if (!parse(arguments, "O", &function)) return nullptr;
  PyObject* result = nullptr;
  const long long growth = growth_during([&] { result = runtimes::python::call(function, nullptr); });
  return result ? build("NL", result, growth) : nullptr;
}

PyObject* on_hand_over(PyObject*, PyObject*) {
  std::optional<StackId> stack;
  observe([&] { stack = runtimes::python::stack_to_hand_over(hook::recorder()->stacks()); });
  return build("I", static_cast<unsigned>(stack.value_or(StackId::kUnknown)));
}

PyObject* on_released(PyObject*, PyObject* arguments) {
  unsigned long long key = 0;
  if (!parse(arguments, "K", &key)) return nullptr;
  observe([&] { releasing(reinterpret_cast<const void*>(key)); });
  return build("");
}

PyObject* on_refuse_model(PyObject*, PyObject* arguments) {
  unsigned long long bytes = 0;
  hook::Message message;
  return parse(arguments, "K", &bytes) ? build("z", pools()->of_onnxruntime->refuse_model(bytes, message)) : nullptr;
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

constinit std::atomic<bool> is_scripted = false;

void run_scripts(PyObject* module) {
  is_scripted = true;
  static constinit runtimes::python::Method methods[] = {
      {"session_made", on_session_made}, {"value_made", on_value_made},   {"resized", on_resized},
      {"measure", on_measure},           {"hand_over", on_hand_over},     {"released", on_released},
      {"refuse_model", on_refuse_model}, {"trim_malloc", on_trim_malloc}, {"notice", on_notice},
      {"device_at", on_device_at}};
  runtimes::python::Scripts scripts(module, methods);
  const std::string agent = module_at(methods).value_or(Module{}).path();
  scripts.define_path("library", agent.substr(0, agent.rfind('/')) + "/libtenure-onnxruntime.so");
  if (!scripts.run(tenure_onnxruntime_watch_script))
    notice("This version of ONNX Runtime's Python module is not known, and is not fully watched.");
  if (pools_all() && !scripts.run(tenure_onnxruntime_pool_script))
    notice("This version of ONNX Runtime's Python module is not known, and its sessions may be outside the pool.");
}

int watch_module(PyObject* module) {
  observe([&] { run_scripts(module); });
  return 0;
}

}  // namespace

void join_python_module() {
  if (!is_scripted) runtimes::python::with_imported("onnxruntime.capi.onnxruntime_pybind11_state", watch_module);
}

PyObject* init_python_module(PyObject* (*original)()) {
  PyObject* result = original();
  if (result) observe([&] { runtimes::python::when_filled(result, watch_module); });
  return result;
}

}  // namespace tenure::engines::onnxruntime
