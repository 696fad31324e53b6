#include "engines/onnxruntime/pooling.hpp"

#include <pthread.h>

#include <cstdlib>
#include <set>

#include "base/text.hpp"
#include "engines/onnxruntime/descriptor.hpp"
#include "engines/pools.hpp"
#include "heap/heap.hpp"
#include "hook/imports.hpp"
#include "lifetime/immortal.hpp"

namespace tenure::engines::onnxruntime {
namespace {

using heap::Heap;
using heap::notice;
using hook::Message;
using lifetime::fail;
using lifetime::Handle;
using lifetime::Space;

constexpr uint32_t kOldestPooledVersion = kGetSessionConfigEntry.since;

constexpr const char* kSharedSetting = "session.use_env_allocators";

// Never freed: the engine does not own it, and an output may outlive its session and its environment.
struct PoolAllocator : Allocator {
  Heap* heap;
  const OrtMemoryInfo* memory;
};

struct Environment {
  Heap* heap = nullptr;  // behind the allocator that is registered
  bool yielded = false;
};

struct Registrations {
  Registrations() {
    // Whoever held it is not in the child. A registration that it left half done is made again.
    pthread_atfork(nullptr, nullptr, [] { new (&lifetime::immortal<Registrations>().mutex) std::recursive_mutex; });
  }

  // Under the agent, our own registration comes back as `yield_environment`.
  std::recursive_mutex mutex;
  bool registering = false;
  std::map<const void*, Environment> environments;
  std::map<std::pair<const void*, Heap*>, PoolAllocator> allocators;  // by the engine's table
  std::map<const void*, OrtEnv*> retained;                            // likewise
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

// A null would crash the engine, which turns an exception into its own error.
void* allocate(Allocator* self, size_t bytes) {
  if (!bytes) return nullptr;
  return hook::or_raise([&] { return static_cast<PoolAllocator*>(self)->heap->allocate(Space::kHost, bytes); },
                        hook::throw_in_host);
}

PoolAllocator& allocator_for(const Api& api, Heap& heap) {
  const std::pair<const void*, Heap*> key(api.tables[0], &heap);
  auto& allocators = registrations().allocators;
  if (const auto known = allocators.find(key); known != allocators.end()) return known->second;
  OrtMemoryInfo* memory = nullptr;
  check(api, api[kCreateCpuMemoryInfo](kDeviceAllocator, kDefaultMemory, &memory));
  const Allocator calls{1, allocate, [](Allocator*, void* block) { Heap::free(block); },
                        [](const Allocator* self) { return static_cast<const PoolAllocator*>(self)->memory; }};
  return allocators.emplace(key, PoolAllocator{calls, &heap, memory}).first->second;
}

// Sessions keep the allocator that they were made with. Call it with the lock held.
void register_heap(const Api& api, OrtEnv* environment, Heap& heap) {
  Environment& state = registrations().environments[environment];
  if (state.heap == &heap) return;
  PoolAllocator& allocator = allocator_for(api, heap);
  registrations().registering = true;
  Status status = api[kRegisterAllocator](environment, reinterpret_cast<OrtAllocator*>(&allocator));
  // Newer engines replace the earlier one by themselves.
  if (status && api.ask(kUnregisterAllocator, environment, allocator.memory)) {
    api[kReleaseStatus](status);
    status = api[kRegisterAllocator](environment, reinterpret_cast<OrtAllocator*>(&allocator));
  }
  registrations().registering = false;
  check(api, status);
  state = {&heap};
  notice("ONNX Runtime keeps its graphs, some weights and the inputs that you make outside the pool and its budgets.");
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

Heap& process_heap() { return Heap::of(kPoolBlocks.name, lifetime::process_scope()); }

const char* refuse_model(uint64_t model_bytes, Message& message) noexcept {
  try {
    process_heap().admit(model_bytes);
    return nullptr;
  } catch (const std::exception& error) {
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
      const std::lock_guard lock(registrations().mutex);
      const Environment& state = registrations().environments[environment];
      if (state.yielded) fail(TENURE_UNAVAILABLE, "the program has registered an allocator of its own");
      if (!state.heap) register_heap(api, environment, process_heap());
      ask_for_shared_allocator(api, options);
    } catch (const lifetime::Failure& failure) {
      notice(strf("An ONNX Runtime session is outside the pool and its budgets: {}.", failure.what()));
    }
  } catch (const std::exception&) {  // no memory even for the notice
  }
  return nullptr;
}

void forget_environment(OrtEnv* environment) noexcept {
  const std::lock_guard lock(registrations().mutex);
  for (const auto& [table, retained] : registrations().retained) {
    if (retained == environment) return;
  }
  registrations().environments.erase(environment);
}

void yield_environment(const Api& api, OrtEnv* environment) noexcept {
  const std::lock_guard lock(registrations().mutex);
  if (registrations().registering) return;
  try {
    Environment& state = registrations().environments[environment];
    // An older engine refuses a second allocator.
    if (state.heap) api.ask(kUnregisterAllocator, environment, allocator_for(api, *state.heap).memory);
    state = {.yielded = true};
  } catch (const std::exception&) {
  }
}

}  // namespace

constinit const Pooling kPooling{prepare_session, refuse_model, forget_environment, yield_environment};

void put_on_pool(Handle scope, const ApiBase* base, OrtSessionOptions* options) {
  Heap& heap = Heap::of(kPoolBlocks.name, scope);
  const Api api = api_of(base ? *base : only_loaded_engine());
  require_version(api);
  heap.open();
  const std::lock_guard lock(registrations().mutex);
  // The engine has one environment. A reference keeps it, and our registration with it, from going unnoticed.
  OrtEnv*& environment = registrations().retained[api.tables[0]];
  if (!environment) check(api, api[kCreateEnv](kLogWarnings, "tenure", &environment));
  register_heap(api, environment, heap);
  ask_for_shared_allocator(api, options);
}

Status put_on_pool_by_setting(const ApiBase& base, OrtSessionOptions* options, void (*prepare)()) noexcept {
  const Api api = api_of(base);
  try {
    prepare();
    require_version(api);
    const std::string scope = setting_of(api, options, "tenure.scope");
    put_on_pool(scope.empty() ? lifetime::process_scope() : Handle{std::strtoull(scope.c_str(), nullptr, 10)}, &base,
                options);
    return nullptr;
  } catch (const std::exception& error) {
    return api[kCreateStatus](kFail, error.what());
  }
}

}  // namespace tenure::engines::onnxruntime
