

#include <pthread.h>

#include <atomic>
#include <thread>

#include "hook/barrier.hpp"
#include "hook/symbols.hpp"
#include "runtimes/java/frames.hpp"
#include "runtimes/runtime.hpp"

namespace tenure::runtimes::java {
namespace {

// The cost grows with depth, and the user's line is near the top: DJL puts about ten frames above it.
constexpr int32_t kDepth = 24;

using GetCreatedVms = int (*)(Interface**, int32_t, int32_t*);

constinit std::atomic<GetCreatedVms> get_created_vms = nullptr;
constinit std::atomic<Interface*> shared_tools = nullptr;
// The JVM's own threads are gone in a forked child, and entering it could wait for them.
constinit std::atomic<bool> forked = false;

void discover(const std::vector<std::string>& libraries) {
  void* found =
      get_created_vms || !has_library(libraries, "libjvm") ? nullptr : hook::find_anywhere("JNI_GetCreatedJavaVMs");
  if (!found) return;
  hook::keep_loaded(found);
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  get_created_vms = reinterpret_cast<GetCreatedVms>(found);
}

Interface* find_vm() {
  if (!get_created_vms) return nullptr;
  Interface* vm = nullptr;
  int32_t count = 0;
  return !forked && get_created_vms.load()(&vm, 1, &count) == 0 && count > 0 ? vm : nullptr;
}

// Threads that race here each get an environment, which does no harm; a lock could deadlock with a safepoint.
Interface* tools_of(Interface* vm) {
  if (Interface* known = shared_tools) return known;
  const Tools tools = open_tools(vm);
  if (!tools.environment) {
    hook::notice("This JVM offers no JVMTI, so stacks show native frames only.");
  } else if (!tools.gives_lines) {
    hook::notice("This JVM gives no source lines.");
  }
  return shared_tools = tools.environment;
}

std::optional<StackId> capture(StackTable& table) {
  Interface* vm = find_vm();
  Interface* jni = nullptr;
  if (!vm || kGetEnv(vm, &jni, kJniVersion) != 0) return std::nullopt;
  Interface* tools = tools_of(vm);
  FrameInfo buffer[kDepth];
  int32_t depth = 0;
  if (!tools || kGetStackTrace(tools, nullptr, 0, kDepth, buffer, &depth) != 0 || depth == 0) return std::nullopt;
  const std::span infos(buffer, static_cast<size_t>(depth));
  uint64_t key = 0;
  for (const FrameInfo& info : infos) {
    key = mix(mix(key, reinterpret_cast<uintptr_t>(info.method)), static_cast<uint64_t>(info.location));
  }
  if (const std::optional<StackId> known = table.find(key)) return known;
  std::vector<Frame> frames;
  for (const FrameInfo& info : infos) {
    if (std::optional<Frame> frame = name_frame(tools, jni, info)) frames.push_back(std::move(*frame));
  }
  return table.add(key, frames);
}

void collect() {
  Interface* vm = find_vm();
  Interface* tools = nullptr;
  if (!vm || kGetEnv(vm, &tools, kJvmtiVersion) != 0) return;
  kForceGarbageCollection(tools);
  kDisposeEnvironment(tools);
  // Cleaners run on threads of their own.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

}  // namespace

extern constinit const Runtime kRuntime{discover, capture, false, collect};

}  // namespace tenure::runtimes::java
