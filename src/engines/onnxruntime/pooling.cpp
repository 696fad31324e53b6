#include "engines/onnxruntime/pooling.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/text.hpp"
#include "engines/onnxruntime/descriptor.hpp"
#include "engines/onnxruntime/pooling_allocator.hpp"
#include "engines/onnxruntime/pooling_shrinkage.hpp"
#include "engines/pools.hpp"
#include "engines/setup_lock.hpp"
#include "hook/imports.hpp"
#include "lifetime/immortal.hpp"

namespace tenure::engines::onnxruntime {
namespace {

using heap::Heap;
using heap::notice;
using hook::Message;
using lifetime::fail;
using lifetime::Handle;

constexpr uint32_t kOldestPooledVersion = kGetSessionConfigEntry.since;

constexpr const char* kSharedSetting = "session.use_env_allocators";

// Who has an environment's shared CPU allocator.
enum class Holder { kNobody, kPool, kPoolForProgram, kProgram };

struct Environment {
  heap::NamedHeap heap;  // behind the allocator that was last registered
  Holder holder = Holder::kNobody;

  bool is_pooled() const { return holder == Holder::kPool || holder == Holder::kPoolForProgram; }
};

// Under the SetupLock.
struct Registrations {
  std::map<const void*, Environment> environments;
  std::map<std::pair<const void*, Heap*>, PoolAllocator> allocators;  // by the engine's table
  std::map<const void*, OrtEnv*> retained;                            // likewise
  bool has_pooled_session = false;
};

Registrations& registrations() { return lifetime::immortal<Registrations>(); }

void check(const Api& api, Status status) {
  if (!status) return;
  const std::string message = api[kGetErrorMessage](status);
  api[kReleaseStatus](status);
  fail(TENURE_UNAVAILABLE, "ONNX Runtime cannot be put on the pool: " + message);
}

void require_version(const Api& api) {
  if (!api.tables[0] || api.version < kOldestPooledVersion)
    fail(TENURE_UNAVAILABLE, strf("the pool needs ONNX Runtime 1.{} or later", kOldestPooledVersion));
}

std::string setting_of(const Api& api, const OrtSessionOptions* options, const char* key) {
  char value[32] = "";
  size_t size = sizeof value;
  return api.ask(kGetSessionConfigEntry, options, key, value, &size) ? value : "";
}

PoolAllocator& allocator_for(const Api& api, Heap& heap) {
  const std::pair<const void*, Heap*> key(api.tables[0], &heap);
  auto& allocators = registrations().allocators;
  if (const auto known = allocators.find(key); known != allocators.end()) return known->second;
  OrtMemoryInfo* memory = nullptr;
  check(api, api[kCreateCpuMemoryInfo](kDeviceAllocator, kDefaultMemory, &memory));
  OrtAllocator* engines_own = nullptr;
  check(api, api[kGetAllocatorWithDefaultOptions](&engines_own));
  return allocators.try_emplace(key, heap, memory, *reinterpret_cast<Allocator*>(engines_own)).first->second;
}

// Without the agent, the program can replace it unnoticed. An older engine cannot say, but refuses a second allocator.
bool was_replaced(const Api& api, OrtEnv* environment, const PoolAllocator& allocator) {
  OrtAllocator* current = nullptr;
  return api.ask(kGetSharedAllocator, environment, allocator.memory, &current) &&
         current != static_cast<const void*>(&allocator);
}

// Sessions keep the allocator that they were made with. Call it with the lock held.
void register_heap(const Api& api, OrtEnv* environment, Heap& heap) {
  Environment& state = registrations().environments[environment];
  PoolAllocator& allocator = allocator_for(api, heap);
  if (state.is_pooled() && state.heap.get() == &heap && !was_replaced(api, environment, allocator)) return;
  Status status = api[kRegisterAllocator](environment, reinterpret_cast<OrtAllocator*>(&allocator));
  // Newer engines replace the earlier one by themselves.
  if (status && api.ask(kUnregisterAllocator, environment, allocator.memory)) {
    api[kReleaseStatus](status);
    status = api[kRegisterAllocator](environment, reinterpret_cast<OrtAllocator*>(&allocator));
  }
  check(api, status);
  state.heap.set(&heap);
  if (!state.is_pooled()) state.holder = Holder::kPool;
  notice("ONNX Runtime keeps its graphs, some weights and the inputs that you make outside the pool and its budgets.");
}

Heap& process_heap() { return Heap::of(kPoolBlocks.name, lifetime::process_scope()); }

Heap& latest_heap(const Environment& state) { return state.heap.get() ? *state.heap.get() : process_heap(); }

// The engine has one environment. A reference keeps it, and our registration with it, from going unnoticed.
OrtEnv* retain_environment(const Api& api) {
  OrtEnv*& environment = registrations().retained[api.tables[0]];
  if (!environment) check(api, api[kCreateEnv](kLogWarnings, "tenure", &environment));
  return environment;
}

void ask_for_shared_allocator(const Api& api, OrtSessionOptions* options) {
  // Setting it twice makes the engine print a warning.
  if (setting_of(api, options, kSharedSetting) != "1")
    check(api, api[kAddSessionConfigEntry](options, kSharedSetting, "1"));
}

const ApiBase& only_loaded_engine() {
  std::set<const ApiBase*> found;
  for (const std::string& library : hook::libraries_named("onnxruntime")) {
    if (void* entry = hook::symbol_in(library.c_str(), "OrtGetApiBase"))
      found.insert(reinterpret_cast<const ApiBase* (*)()>(entry)());
  }
  if (found.size() == 1) return **found.begin();
  fail(TENURE_UNAVAILABLE,
       strf("ONNX Runtime cannot be put on the pool: {}",
            found.empty() ? "libonnxruntime is not loaded"
                          : "several copies are loaded, and the options may belong to any of them"));
}

// Asking for a version that the engine lacks makes it print an error.
Api api_of(const ApiBase& base) {
  const uint32_t version = version_of(base);
  return {{static_cast<void* const*>(base.get_api(std::min(version, kOldestPooledVersion)))}, version};
}

const char* refuse_model(uint64_t model_bytes, Message& message) noexcept {
  try {
    process_heap().admit(model_bytes);
    return nullptr;
  } catch (const std::exception& error) {
    if (!heap::is_over_budget(error)) return nullptr;
    std::snprintf(message, sizeof message, "tenure: the model does not fit: %s", error.what());
    return message;
  }
}

Status prepare_session(const Api& api, OrtEnv* environment, OrtSessionOptions* options, uint64_t model_bytes) noexcept {
  if (Message message; refuse_model(model_bytes, message)) return api[kCreateStatus](kFail, message);
  try {
    try {
      require_version(api);
      // Sessions that share options all pass here before they read them, and only the first one writes.
      const SetupLock lock;
      const Environment& state = registrations().environments[environment];
      if (state.holder == Holder::kProgram)
        fail(TENURE_UNAVAILABLE, "the program has registered an allocator of its own");
      if (!state.is_pooled()) register_heap(api, environment, latest_heap(state));
      ask_for_shared_allocator(api, options);
      registrations().has_pooled_session = true;
    } catch (const lifetime::Failure& failure) {
      notice(strf("An ONNX Runtime session is outside the pool and its budgets: {}.", failure.what()));
    }
  } catch (const std::exception&) {  // no memory even for the notice
  }
  return nullptr;
}

void forget_environment(OrtEnv* environment) noexcept {
  const SetupLock lock;
  for (const auto& [table, retained] : registrations().retained) {
    if (retained == environment) return;
  }
  if (auto gone = registrations().environments.extract(environment)) gone.mapped().heap.set(nullptr);
}

// Under the agent, our own registration comes back as a change.
bool is_our_own_call() { return SetupLock::is_held_by_this_thread(); }

// An older engine refuses a second allocator, and every engine refuses to remove one that the program never added.
void before_change(const Api& api, OrtEnv* environment) noexcept try {
  if (is_our_own_call()) return;
  const SetupLock lock;
  Environment& state = registrations().environments[environment];
  if (state.holder != Holder::kPool) return;
  api.ask(kUnregisterAllocator, environment, allocator_for(api, *state.heap.get()).memory);
  state.holder = Holder::kNobody;
} catch (const std::exception&) {  // nothing was registered, or there would be a record of it
}

void after_change(const Api& api, OrtEnv* environment, SharingChange change) noexcept try {
  if (is_our_own_call()) return;
  const SetupLock lock;
  Environment& state = registrations().environments[environment];
  if (change != SharingChange::kFailed)
    state.holder = change == SharingChange::kRemoved ? Holder::kNobody : Holder::kProgram;
  if (change == SharingChange::kReplaceable) {
    // At once, before the program can ask for the other's address.
    require_version(api);
    register_heap(api, environment, latest_heap(state));
    state.holder = Holder::kPoolForProgram;
    notice("The pool takes the place of the CPU arena that the program registered, whose settings have no effect.");
  } else if (state.holder == Holder::kNobody && state.heap.get()) {
    register_heap(api, environment, *state.heap.get());
  }
} catch (const std::exception&) {  // the next session tries again, or is named in a notice
}

// Run options belong to no session, and may be made before the first.
bool may_have_pooled_sessions(const Api& api) {
  const SetupLock lock;
  const auto is_programs = [](const auto& entry) { return entry.second.holder == Holder::kProgram; };
  return api.version >= kOldestPooledVersion &&
         (registrations().has_pooled_session || std::ranges::none_of(registrations().environments, is_programs));
}

Status add_run_setting(const Api& api, OrtRunOptions* options, const char* key, const char* value) noexcept {
  AddRunSetting* add = api[kAddRunConfigEntry];
  return may_have_pooled_sessions(api) ? add_without_cpu_shrinkage(add, options, key, value) : add(options, key, value);
}

void name_scope(const Api& api, Heap& heap, OrtSessionOptions* options) {
  heap.open();
  const SetupLock lock;
  register_heap(api, retain_environment(api), heap);
  ask_for_shared_allocator(api, options);
}

void hear_of_change(const Api& api, const std::string& change) {
  OrtEnv* environment = [&] {
    const SetupLock lock;
    return retain_environment(api);
  }();
  if (change == "before") return before_change(api, environment);
  after_change(api, environment, SharingChange{std::stoi(change)});
}

}  // namespace

constinit const Pooling kPooling{prepare_session, refuse_model,    forget_environment, before_change,
                                 after_change,    add_run_setting, start_tally,        end_tally};

void put_on_pool(Handle scope, const ApiBase* base, OrtSessionOptions* options) {
  Heap& heap = Heap::of(kPoolBlocks.name, scope);
  const Api api = api_of(base ? *base : only_loaded_engine());
  require_version(api);
  name_scope(api, heap, options);
  const SetupLock lock;
  leave_out_cpu_shrinkage(api);
}

Status put_on_pool_by_setting(const ApiBase& base, OrtSessionOptions* options, void (*prepare)()) noexcept {
  const Api api = api_of(base);
  try {
    prepare();
    require_version(api);
    const std::string scope = setting_of(api, options, "tenure.scope");
    if (const std::string change = setting_of(api, options, "tenure.change"); !change.empty()) {
      hear_of_change(api, change);
    } else if (scope.empty()) {
      name_scope(api, process_heap(), options);
    } else {
      name_scope(api, Heap::of(kPoolBlocks.name, Handle{std::strtoull(scope.c_str(), nullptr, 10)}), options);
    }
    return nullptr;
  } catch (const std::exception& error) {
    return api[kCreateStatus](kFail, error.what());
  }
}

}  // namespace tenure::engines::onnxruntime
