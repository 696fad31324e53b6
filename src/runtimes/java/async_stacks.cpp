#include "runtimes/java/async_stacks.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/unwinder.hpp"
#include "hook/barrier.hpp"
#include "hook/symbols.hpp"
#include "runtimes/java/code_sources.hpp"
#include "runtimes/java/frames.hpp"
#include "runtimes/java/hotspot.hpp"
#include "runtimes/java/method_references.hpp"
#include "runtimes/walk_thread.hpp"

namespace tenure::runtimes::java {
namespace {

struct CallFrame {
  int32_t bytecode;  // negative in a native method
  void* method;
};

struct CallTrace {
  Interface* jni;
  int32_t count;  // negative if there is no stack, as during a collection
  CallFrame* frames;
};

struct Walker {
  HotSpot hotspot;
  void (*walk)(CallTrace* trace, int32_t depth, void* signal_context);
  // Unsafe's functions that allocate for the program. In Java 17 they run inside the JVM.
  std::array<uintptr_t, 2> allocators;
};

constinit std::atomic<const Walker*> walker = nullptr;
constinit std::atomic<Interface*> following_tools = nullptr;

// Asking for them is what gives them ids.
class Methods {
 public:
  Methods(Interface* tools, void* loaded_class) : tools_(tools) {
    kGetClassMethods(tools, loaded_class, &count_, &ids_);
  }
  Methods(const Methods&) = delete;
  ~Methods() { kDeallocate(tools_, static_cast<void*>(ids_)); }

  std::span<void* const> ids() const { return {ids_, static_cast<size_t>(count_)}; }

 private:
  Interface* tools_;
  int32_t count_ = 0;
  void** ids_ = nullptr;
};

// AsyncGetCallTrace refuses to work unless someone listens for this.
void on_load(Interface*, Interface*, void*, void*) {}

void on_prepare(Interface* tools, Interface* jni, void*, void* loaded_class) {
  hook::observe([&] {
    const Methods methods(tools, loaded_class);
    hook::source<CodeSources>().note(tools, jni, loaded_class, methods.ids());
    hook::source<MethodReferences>().note(tools, jni, loaded_class, methods.ids());
  });
}

bool follow_classes(Interface* tools, Interface* jni) {
  hook::source<CodeSources>().find_fields(jni);
  hook::source<MethodReferences>();
  const Callbacks callbacks{
      .vm_death = [](Interface*, Interface*) { before_ending(); }, .class_load = on_load, .class_prepare = on_prepare};
  int32_t count = 0;
  void** classes = nullptr;
  if (kSetEventCallbacks(tools, &callbacks, sizeof callbacks) != 0 || !enable_event(tools, kClassLoadEvent) ||
      !enable_event(tools, kClassPrepareEvent) || !enable_event(tools, kVmDeathEvent) ||
      kGetLoadedClasses(tools, &count, &classes) != 0) {
    return false;
  }
  for (void* loaded_class : std::span(classes, static_cast<size_t>(count))) Methods(tools, loaded_class).ids();
  // Before any other call of JNI, which -Xcheck:jni would warn of for the number of references.
  kEnsureLocalCapacity(jni, count + 16);
  kDeallocate(tools, static_cast<void*>(classes));
  return true;
}

const Walker* make_walker(Interface* tools, Interface* jni) {
  void* example = kFindClass(jni, "java/lang/String");
  void* unsafe = example ? kFindClass(jni, "jdk/internal/misc/Unsafe") : nullptr;
  const auto walk = hook::function_anywhere<void(CallTrace*, int32_t, void*)>("AsyncGetCallTrace");
  const std::optional<HotSpot> hotspot = walk && unsafe ? HotSpot::examine(jni, tools, example) : std::nullopt;
  if (!hotspot) return nullptr;
  const auto function = [&](const char* name, const char* type) {
    void* id = kGetMethodID(jni, unsafe, name, type);
    kExceptionClear(jni);
    return hotspot->native_function(id);
  };
  return new Walker{*hotspot, walk, {function("allocateMemory0", "(J)J"), function("reallocateMemory0", "(JJ)J")}};
}

// Anywhere else inside the JVM, the stack may be in the middle of a change.
[[gnu::noinline]] bool is_inside_unsafe(const Walker& active) {
  constexpr uintptr_t kLongestFunction = 1024;
  Unwinder unwinder(TENURE_THIS_FRAME);
  for (int depth = 0; depth < 24 && unwinder.step(); ++depth) {
    const auto holds = [&](uintptr_t start) { return unwinder.return_address() - start < kLongestFunction; };
    if (std::ranges::any_of(active.allocators, holds)) return true;
  }
  return false;
}

// Apart, so that a thread with a small stack and no Java on it needs no room for the frames.
[[gnu::noinline]] std::optional<StackId> walk(const Walker& active, Interface* jni, StackTable& table) {
  CallFrame buffer[kDeepestWalk];
  CallTrace trace{jni, 0, buffer};
  active.walk(&trace, kDeepestWalk, nullptr);
  if (trace.count <= 0) return std::nullopt;
  const std::span calls(buffer, static_cast<size_t>(trace.count));
  uint64_t key = 0;
  for (const auto& [bytecode, method] : calls)
    key = mix(key, reinterpret_cast<uintptr_t>(method) ^ static_cast<uint64_t>(bytecode) << 48);
  if (const std::optional<StackId> known = table.find(key)) return known;
  std::vector<Frame> frames;
  for (const auto& [bytecode, method] : calls) {
    if (std::optional<Frame> frame = active.hotspot.name(method, bytecode)) {
      frames.push_back(std::move(*frame));
    } else {
      hook::source<MethodReferences>().add_line(method, frames);
    }
  }
  return add_stack(table, key, std::move(frames));
}

}  // namespace

void prepare_async_stacks(Interface* vm, Interface* jni) {
  const Tools tools = open_tools(vm);
  if (tools.environment && kPushLocalFrame(jni, 16) == 0) {
    const Walker* made = tools.gives_lines ? make_walker(tools.environment, jni) : nullptr;
    kExceptionClear(jni);
    if (follow_classes(tools.environment, jni)) {
      following_tools = tools.environment;
      walker = made;
    }
    kExceptionClear(jni);
    kPopLocalFrame(jni, nullptr);
  }
  if (!walker) hook::notice("This JVM is not a known one, so the stacks of malloc and mmap show no Java lines.");
  // The JVM's own threads are gone in a forked child.
  pthread_atfork(nullptr, nullptr, [] { walker = nullptr; });
}

void catch_up_with_classes(Interface* jni) {
  Interface* tools = following_tools;
  if (!tools || kPushLocalFrame(jni, 16) != 0) return;
  CodeSources& sources = hook::source<CodeSources>();
  sources.note_launchers_choice(tools, jni);
  int32_t count = 0;
  Answer<void*> classes{tools};
  if (kGetLoadedClasses(tools, &count, &classes.value) != 0) count = 0;
  kEnsureLocalCapacity(jni, count + 16);
  kExceptionClear(jni);
  for (void* loaded_class : std::span(classes.value, static_cast<size_t>(count))) {
    const Methods methods(tools, loaded_class);
    if (methods.ids().empty() || kPushLocalFrame(jni, 16) != 0) continue;
    sources.note(tools, jni, loaded_class, methods.ids());
    kPopLocalFrame(jni, nullptr);
  }
  kExceptionClear(jni);
  kPopLocalFrame(jni, nullptr);
}

std::optional<StackId> capture_async(StackTable& table) {
  const Walker* active = walker.load(std::memory_order_acquire);
  const std::optional<HotSpot::Thread> thread = active ? active->hotspot.this_thread() : std::nullopt;
  if (!thread) return std::nullopt;
  const bool is_safe = thread->state == HotSpot::State::kInNative ||
                       (thread->state == HotSpot::State::kInVm && is_inside_unsafe(*active));
  return is_safe ? walk(*active, thread->jni, table) : std::nullopt;
}

StackId add_stack(StackTable& table, uint64_t key, std::vector<Frame> frames) {
  leave_out_repeats(frames);
  hook::source<CodeSources>().fill_in(frames);
  return table.add(key, frames);
}

}  // namespace tenure::runtimes::java
