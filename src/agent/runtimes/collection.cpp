// Garbage collection on request, before a budget refuses: wrappers that nobody closed may still hold engine memory.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "agent/runtimes/jvm_abi.hpp"
#include "engines/pooling.hpp"

namespace tenure::engines {
namespace {

template <class Signature>
Signature* function(const char* name) {
  return reinterpret_cast<Signature*>(find_anywhere(name));
}

// The threads of the JVM and of .NET are gone in a forked child, and a collection would wait for them.
const pid_t first_process = getpid();
constinit std::atomic<void (*)()> dotnet_collector = nullptr;

// A thread that Python has never seen may be one that the holder of the GIL is waiting for.
void collect_python() {
  const auto is_running = function<int()>("Py_IsInitialized");
  if (!is_running || !is_running()) return;
  const auto this_thread = function<void*()>("PyGILState_GetThisThreadState");
  const auto lock = function<int()>("PyGILState_Ensure");
  const auto collect = function<intptr_t()>("PyGC_Collect");
  const auto unlock = function<void(int)>("PyGILState_Release");
  if (!this_thread || !lock || !collect || !unlock || !this_thread()) return;
  const int state = lock();
  collect();
  unlock(state);
}

void collect_java() {
  using namespace agent::jvm;
  const auto created_vms = function<int(Interface**, int32_t, int32_t*)>("JNI_GetCreatedJavaVMs");
  Interface* vm = nullptr;
  Interface* tools = nullptr;
  int32_t count = 0;
  if (!created_vms || created_vms(&vm, 1, &count) != 0 || count == 0 || kGetEnv(vm, &tools, kJvmtiVersion) != 0) return;
  kForceGarbageCollection(tools);
  kDisposeEnvironment(tools);
  // Cleaners run on threads of their own.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

}  // namespace

void collect_garbage() {
  collect_python();
  if (getpid() != first_process) return;
  collect_java();
  if (const auto collect = dotnet_collector.load()) collect();
}

// For StartupHook.cs alone. Null withdraws the callback, before the runtime shuts down.
extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_collector(void (*callback)()) {
  dotnet_collector = callback;
}

}  // namespace tenure::engines
