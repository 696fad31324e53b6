#include <pthread.h>

#include <atomic>
#include <thread>

#include "hook/barrier.hpp"
#include "hook/interposer.hpp"
#include "hook/symbols.hpp"
#include "runtimes/java/async_stacks.hpp"
#include "runtimes/java/frames.hpp"
#include "runtimes/java/heap_walk.hpp"
#include "runtimes/java/hotspot.hpp"
#include "runtimes/java/survivors.hpp"
#include "runtimes/runtime.hpp"
#include "runtimes/walk_thread.hpp"

namespace tenure::runtimes::java {
namespace {

using GetCreatedVms = int (*)(Interface**, int32_t, int32_t*);

constinit std::atomic<GetCreatedVms> get_created_vms = nullptr;
constinit std::atomic<Interface*> created_vm = nullptr;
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

// For a JVM that is not known, or was made before the agent came, and during a collection.
std::optional<StackId> capture_with_tools(StackTable& table) {
  Interface* vm = find_vm();
  Interface* jni = nullptr;
  if (!vm || kGetEnv(vm, &jni, kJniVersion) != 0) return std::nullopt;
  Interface* tools = tools_of(vm);
  FrameInfo buffer[kDeepestWalk];
  int32_t depth = 0;
  if (!tools || kGetStackTrace(tools, nullptr, 0, kDeepestWalk, buffer, &depth) != 0 || depth == 0) return std::nullopt;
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
  return add_stack(table, key, std::move(frames));
}

std::optional<StackId> capture(StackTable& table) {
  const std::optional<StackId> stack = capture_async(table);
  return stack ? stack : capture_with_tools(table);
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

int create_vm(int (*original)(Interface**, Interface**, void*), Interface** vm, Interface** jni, void* options) {
  const int error = original(vm, jni, options);
  if (error) return error;
  hook::observe([&] {
    prepare_async_stacks(*vm, *jni);
    find_heap_counters();
    created_vm = *vm;
    keep_thread_for_walks();
  });
  return 0;
}

void join(const std::vector<std::string>& libraries, const std::string&) {
  discover(libraries);
  Interface* vm = find_vm();
  Interface* jni = nullptr;
  const AttachArguments arguments{kJniVersion, "tenure", nullptr};
  if (!vm || kAttachCurrentThreadAsDaemon(vm, &jni, &arguments) != 0) return;
  hook::observe([&] {
    if (!created_vm) prepare_async_stacks(vm, jni);
    catch_up_with_classes(jni);
    find_heap_counters();
    created_vm = vm;
    keep_thread_for_walks();
  });
  kDetachCurrentThread(vm);
}

std::optional<proc::Range> heap_range() { return created_vm ? HotSpot::heap_range() : std::nullopt; }

bool is_present() { return created_vm || get_created_vms; }

template <void (*kWork)(Interface*, holders::Search&)>
void in_vm(holders::Search& search) {
  if (!created_vm || !is_on_kept_thread()) throw holders::GaveUp("This JVM was not started in a way that tenure saw.");
  kWork(created_vm, search);
}

}  // namespace

#define TENURE_JAVA_ENTRIES(ENTRY) ENTRY(JNI_CreateJavaVM, create_vm, 3)
TENURE_DEFINE_ENTRIES(TENURE_JAVA_ENTRIES, -1)

extern constinit const Runtime kRuntime{discover,
                                        capture,
                                        capture_async,
                                        collect,
                                        {is_present, in_vm<walk_heap>, 5, in_vm<collect_heap>, surviving_bytes, true},
                                        entries,
                                        join,
                                        heap_range};

}  // namespace tenure::runtimes::java
