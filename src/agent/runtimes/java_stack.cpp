#include <pthread.h>

#include <algorithm>
#include <atomic>

#include "agent/runtimes/jvm_abi.hpp"
#include "agent/runtimes/runtimes.hpp"
#include "engines/watcher.hpp"

namespace tenure::agent {
namespace {

using namespace jvm;

// The cost grows with depth, and the user's line is near the top: DJL puts about ten frames above it.
constexpr int32_t kDepth = 24;

using GetCreatedVms = int (*)(Interface**, int32_t, int32_t*);

constinit std::atomic<GetCreatedVms> get_created_vms = nullptr;
constinit std::atomic<Interface*> shared_tools = nullptr;
// The JVM's own threads are gone in a forked child, and entering it could wait for them.
constinit std::atomic<bool> forked = false;

void discover(const std::vector<std::string>& libraries) {
  void* found =
      get_created_vms || !has_library(libraries, "libjvm") ? nullptr : engines::find_anywhere("JNI_GetCreatedJavaVMs");
  if (!found) return;
  engines::keep_loaded(found);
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
  Interface* tools = shared_tools;
  if (tools) return tools;
  if (kGetEnv(vm, &tools, kJvmtiVersion) != 0) {
    engines::notice("This JVM offers no JVMTI, so stacks show native frames only.");
    return nullptr;
  }
  if (kAddCapabilities(tools, &kSourceFilesAndLines) != 0) engines::notice("This JVM gives no source lines.");
  shared_tools = tools;
  return tools;
}

std::string take(Interface* tools, char* text) {
  std::string copy = text ? text : "";
  kDeallocate(tools, text);
  return copy;
}

uint32_t line_of(Interface* tools, const FrameInfo& info) {
  int32_t count = 0;
  LineEntry* entries = nullptr;
  if (info.location < 0 || kGetLineNumberTable(tools, info.method, &count, &entries) != 0) return 0;
  LineEntry best{-1, 0};
  for (const LineEntry& entry : std::span(entries, static_cast<size_t>(count))) {
    if (entry.start_location <= info.location && entry.start_location > best.start_location) best = entry;
  }
  kDeallocate(tools, entries);
  return static_cast<uint32_t>(best.line);
}

Frame name_frame(Interface* tools, Interface* jni, const FrameInfo& info) {
  char* method = nullptr;
  char* signature = nullptr;
  char* file = nullptr;
  kGetMethodName(tools, info.method, &method, nullptr, nullptr);
  if (void* owner = nullptr; kGetMethodDeclaringClass(tools, info.method, &owner) == 0) {
    kGetClassSignature(tools, owner, &signature, nullptr);
    kGetSourceFileName(tools, owner, &file);
    kDeleteLocalRef(jni, owner);
  }
  std::string type = take(tools, signature);  // "Lcom/example/App;"
  type = type.size() > 2 ? type.substr(1, type.size() - 2) : "";
  std::ranges::replace(type, '/', '.');
  return {Language::kJava, type + "." + take(tools, method), take(tools, file), line_of(tools, info)};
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
    Frame frame = name_frame(tools, jni, info);
    // The classes behind lambdas are generated, and Java's own stack traces hide them too.
    if (frame.function.find("$$Lambda") == std::string::npos) frames.push_back(std::move(frame));
  }
  return table.add(key, frames);
}

}  // namespace

constinit const Runtime kJava{discover, capture, false};

}  // namespace tenure::agent
