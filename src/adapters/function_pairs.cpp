#include "adapters/function_pairs.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "adapters/linking.hpp"
#include "adapters/refusal.hpp"
#include "base/modules.hpp"
#include "base/text.hpp"
#include "pool/misuse.hpp"
#include "record/adapter_types.hpp"

namespace tenure::adapters {
namespace {

struct Pair {
  const char* engine;
  const char* type;
  const char* library;
  const char* allocate_symbol;
  const char* free_symbol;
  std::atomic<Heap*> heap = nullptr;
  std::atomic<void*> original_allocate = nullptr;
  std::atomic<void*> original_free = nullptr;
};

constinit Pair llama{"llama.cpp", record::kLlamaBlocks, "libggml-base", "ggml_aligned_malloc", "ggml_aligned_free"};
// c10::alloc_cpu(size_t) and c10::free_cpu(void*)
constinit Pair torch{"PyTorch", record::kTorchBlocks, "libc10", "_ZN3c109alloc_cpuEm", "_ZN3c108free_cpuEPv"};
constinit std::atomic<bool> has_agent = false;
constinit std::atomic_flag redirecting;

// `original` is the engine's own function, so ggml_init is in the same module.
bool survives_refusal(const void* original, size_t bytes, const void* caller) {
  // The only small blocks that other modules take are thread pools, which are used unchecked.
  if (module_name_at(caller) != module_name_at(original)) return bytes >= kMiB;
  Dl_info place{};
  return !dladdr(caller, &place) || !place.dli_sname || std::string_view(place.dli_sname) != "ggml_init";
}

void throw_in_torch(const void* original, const char* message) {
  // c10::detail::torchCheckFail(function, file, line, message) throws the c10::Error that its own allocator would.
  const char* library = module_name_at(original);
  if (void* fail = library ? symbol_in(library, "_ZN3c106detail14torchCheckFailEPKcS2_jS2_") : nullptr)
    reinterpret_cast<void (*)(const char*, const char*, uint32_t, const char*)>(fail)("alloc_cpu", "tenure", 0,
                                                                                      message);
  throw_in_host(message);
}

template <class Function>
Function* as(const std::atomic<void*>& function) {
  return reinterpret_cast<Function*>(function.load());
}

void* llama_allocate(size_t bytes) {
  return allocate_for_llama(as<void*(size_t)>(llama.original_allocate), bytes, __builtin_return_address(0));
}
void llama_free(void* block, size_t bytes) {
  free_for_llama(as<void(void*, size_t)>(llama.original_free), block, bytes);
}
void* torch_allocate(size_t bytes) { return allocate_for_torch(as<void*(size_t)>(torch.original_allocate), bytes); }
void torch_free(void* block) { free_for_torch(as<void(void*)>(torch.original_free), block); }

// A block may be freed by any module, but only the engine's own is sure to have its frees redirected too.
void redirect_pair(Pair& pair, void* allocate, void* free) {
  std::vector<CallSlot> allocations = call_slots(pair.allocate_symbol);
  const std::vector<CallSlot> frees = call_slots(pair.free_symbol);
  const auto own_free = [&](const CallSlot& allocation) {
    return std::ranges::find_if(frees, [&](auto& slot) { return slot.definition && slot.module == allocation.module; });
  };
  std::erase_if(allocations, [&](const CallSlot& slot) { return !slot.definition || own_free(slot) == frees.end(); });
  if (allocations.empty()) {
    const char* cause = libraries_named(pair.library).empty()
                            ? "is not loaded. Load the engine first; one that is linked statically cannot be reached"
                            : "was linked so that its allocations cannot be redirected";
    lifetime::fail(TENURE_UNAVAILABLE, strf("{} cannot be put on the pool: {} {}", pair.engine, pair.library, cause));
  }
  if (has_agent) return;
  if (!pair.original_allocate) {
    pair.original_free = own_free(allocations.front())->definition;
    pair.original_allocate = allocations.front().definition;
  }
  for (const CallSlot& slot : frees) redirect(slot, free);
  for (const CallSlot& slot : allocations) redirect(slot, allocate);
}

void install(Pair& pair, Handle scope, void* allocate, void* free) {
  Heap& heap = Heap::of(pair.type, scope);
  {
    // Two threads must not lock and unlock the same page.
    while (redirecting.test_and_set()) sched_yield();
    const std::unique_ptr<std::atomic_flag, void (*)(std::atomic_flag*)> turn(
        &redirecting, [](std::atomic_flag* flag) { flag->clear(); });
    redirect_pair(pair, allocate, free);
  }
  heap.open();
  pair.heap = &heap;
}

}  // namespace

void pool_llama(Handle scope) {
  install(llama, scope, reinterpret_cast<void*>(llama_allocate), reinterpret_cast<void*>(llama_free));
}

void pool_torch(Handle scope) {
  install(torch, scope, reinterpret_cast<void*>(torch_allocate), reinterpret_cast<void*>(torch_free));
}

void rely_on_agent() { has_agent = true; }

void pool_pairs_when_loaded() {
  for (Pair* pair : {&llama, &torch}) {
    if (!pair->heap) pair->heap = &Heap::of(pair->type, lifetime::process_scope());
  }
}

void* allocate_for_llama(void* (*original)(size_t), size_t bytes, const void* caller) noexcept {
  Heap* heap = llama.heap;
  if (!heap || !bytes || !survives_refusal(reinterpret_cast<void*>(original), bytes, caller)) return original(bytes);
  try {
    notice("llama.cpp's mapped weights and its tensor descriptions are outside the pool and its budgets.");
    return heap->allocate(Space::kHost, bytes, true);
  } catch (const std::exception& error) {
    // The engine can only say that it got nothing.
    const std::string_view report = error.what();
    pool::complain(report.substr(0, report.find('\n')));
    return nullptr;
  }
}

void free_for_llama(void (*original)(void*, size_t), void* block, size_t bytes) noexcept {
  if (!llama.heap || !Heap::free(block)) original(block, bytes);
}

void* allocate_for_torch(void* (*original)(size_t), size_t bytes) {
  Heap* heap = torch.heap;
  if (!heap || !bytes) return original(bytes);
  const auto take = [&] {
    static constinit std::atomic_flag said;
    if (!said.test() && !said.test_and_set())
      notice("PyTorch's tensors over NumPy arrays and mapped files are outside the pool and its budgets.");
    return heap->allocate(Space::kHost, bytes);
  };
  return or_raise(take, [&](const char* message) { throw_in_torch(reinterpret_cast<void*>(original), message); });
}

void free_for_torch(void (*original)(void*), void* block) noexcept {
  if (!torch.heap || !Heap::free(block)) original(block);
}

}  // namespace tenure::adapters
