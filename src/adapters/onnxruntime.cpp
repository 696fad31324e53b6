#include "adapters/onnxruntime.hpp"

#include <pthread.h>

#include <cstdlib>
#include <set>

#include "adapters/linking.hpp"
#include "adapters/refusal.hpp"
#include "base/text.hpp"
#include "lifetime/immortal.hpp"
#include "record/adapter_types.hpp"

namespace tenure::adapters {
namespace {

using lifetime::fail;
using ort::Api;

constexpr const char* kSharedSetting = "session.use_env_allocators";

// Never freed: the engine does not own it, and an output may outlive its session and its environment.
struct PoolAllocator : ort::Allocator {
  Heap* heap;
  const void* memory;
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
  std::map<const void*, void*> retained;                              // likewise
};

Registrations& registrations() { return lifetime::immortal<Registrations>(); }

void check(const Api& api, ort::Status status) {
  if (!status) return;
  const std::string message = api.GetErrorMessage(status);
  api.ReleaseStatus(status);
  fail(TENURE_UNAVAILABLE, "ONNX Runtime cannot be put on the pool: " + message);
}

void require_version(const Api& api) {
  if (!api.table || api.version < ort::kOldestVersion)
    fail(TENURE_UNAVAILABLE, strf("the pool needs ONNX Runtime 1.{} or later", ort::kOldestVersion));
}

bool succeeds(const Api& api, ort::Status status) {
  if (status) api.ReleaseStatus(status);
  return !status;
}

std::string setting_of(const Api& api, const void* options, const char* key) {
  char value[32] = "";
  size_t size = sizeof value;
  return succeeds(api, api.GetSessionConfigEntry(options, key, value, &size)) ? value : "";
}

// A null would crash the engine, which turns an exception into its own error.
void* allocate(ort::Allocator* self, size_t bytes) {
  if (!bytes) return nullptr;
  return or_raise([&] { return static_cast<PoolAllocator*>(self)->heap->allocate(Space::kHost, bytes); },
                  throw_in_host);
}

PoolAllocator& allocator_for(const Api& api, Heap& heap) {
  const std::pair<const void*, Heap*> key(api.table, &heap);
  auto& allocators = registrations().allocators;
  if (const auto known = allocators.find(key); known != allocators.end()) return known->second;
  void* memory = nullptr;
  check(api, api.CreateCpuMemoryInfo(ort::kDeviceAllocator, ort::kDefaultMemory, &memory));
  const ort::Allocator calls{
      1, allocate, [](ort::Allocator*, void* block) { Heap::free(block); },
      [](const ort::Allocator* self) { return static_cast<const PoolAllocator*>(self)->memory; }};
  return allocators.emplace(key, PoolAllocator{calls, &heap, memory}).first->second;
}

// Sessions keep the allocator that they were made with. Call it with the lock held.
void register_heap(const Api& api, const void* environment, Heap& heap) {
  Environment& state = registrations().environments[environment];
  if (state.heap == &heap) return;
  PoolAllocator& allocator = allocator_for(api, heap);
  registrations().registering = true;
  ort::Status status = api.RegisterAllocator(environment, &allocator);
  // Newer engines replace the earlier one by themselves.
  if (status && succeeds(api, api.UnregisterAllocator(environment, allocator.memory))) {
    api.ReleaseStatus(status);
    status = api.RegisterAllocator(environment, &allocator);
  }
  registrations().registering = false;
  check(api, status);
  state = {&heap};
  notice("ONNX Runtime keeps its graphs, some weights and the inputs that you make outside the pool and its budgets.");
}

void ask_for_shared_allocator(const Api& api, void* options) {
  // Setting it twice makes the engine print a warning.
  if (setting_of(api, options, kSharedSetting) != "1")
    check(api, api.AddSessionConfigEntry(options, kSharedSetting, "1"));
}

const ort::ApiBase& only_loaded_engine() {
  std::set<const ort::ApiBase*> found;
  for (const std::string& library : libraries_named("onnxruntime")) {
    if (void* entry = symbol_in(library.c_str(), "OrtGetApiBase"))
      found.insert(reinterpret_cast<const ort::ApiBase* (*)()>(entry)());
  }
  if (found.size() == 1) return **found.begin();
  fail(TENURE_UNAVAILABLE,
       strf("ONNX Runtime cannot be put on the pool: {}",
            found.empty() ? "libonnxruntime is not loaded"
                          : "several copies are loaded, and the options may belong to any of them"));
}

// Asking for a version that the engine lacks makes it print an error.
Api api_of(const ort::ApiBase& base) {
  const std::string_view text = base.get_version_string();
  const auto version = text.starts_with("1.") ? static_cast<uint32_t>(std::strtoul(&text[2], nullptr, 10)) : UINT32_MAX;
  return {static_cast<void* const*>(base.get_api(std::min(version, ort::kOldestVersion))), version};
}

Heap& process_heap() { return Heap::of(record::kOnnxRuntimeBlocks, lifetime::process_scope()); }

}  // namespace

void pool_onnxruntime(Handle scope, const ort::ApiBase* base, void* options) {
  Heap& heap = Heap::of(record::kOnnxRuntimeBlocks, scope);
  const Api api = api_of(base ? *base : only_loaded_engine());
  require_version(api);
  heap.open();
  const std::lock_guard lock(registrations().mutex);
  // The engine has one environment. A reference keeps it, and our registration with it, from going unnoticed.
  void*& environment = registrations().retained[api.table];
  if (!environment) check(api, api.CreateEnv(ort::kLogWarnings, "tenure", &environment));
  register_heap(api, environment, heap);
  ask_for_shared_allocator(api, options);
}

ort::Status pool_onnxruntime_from_options(const ort::ApiBase* base, void* options) noexcept {
  const Api api = api_of(*base);
  try {
    require_version(api);
    const std::string scope = setting_of(api, options, "tenure.scope");
    pool_onnxruntime(scope.empty() ? lifetime::process_scope() : Handle{std::strtoull(scope.c_str(), nullptr, 10)},
                     base, options);
    return nullptr;
  } catch (const std::exception& error) {
    return api.CreateStatus(ort::kFail, error.what());
  }
}

const char* refuse_model(uint64_t model_bytes, Message& message) noexcept {
  try {
    process_heap().admit(model_bytes);
    return nullptr;
  } catch (const std::exception& error) {
    std::snprintf(message, sizeof message, "tenure: the model does not fit: %s", error.what());
    return message;
  }
}

ort::Status prepare_session(const Api& api, const void* environment, void* options, uint64_t model_bytes) noexcept {
  if (Message message; refuse_model(model_bytes, message)) return api.CreateStatus(ort::kFail, message);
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

void forget_environment(const void* environment) noexcept {
  const std::lock_guard lock(registrations().mutex);
  for (const auto& [table, retained] : registrations().retained) {
    if (retained == environment) return;
  }
  registrations().environments.erase(environment);
}

void yield_environment(const Api& api, const void* environment) noexcept {
  const std::lock_guard lock(registrations().mutex);
  if (registrations().registering) return;
  try {
    Environment& state = registrations().environments[environment];
    // An older engine refuses a second allocator.
    if (state.heap) succeeds(api, api.UnregisterAllocator(environment, allocator_for(api, *state.heap).memory));
    state = {.yielded = true};
  } catch (const std::exception&) {
  }
}

}  // namespace tenure::adapters
