#include "engines/torch/pooling.hpp"

#include <algorithm>

#include "base/modules.hpp"
#include "engines/function_pair.hpp"
#include "engines/pools.hpp"
#include "engines/torch/descriptor.hpp"
#include "hook/imports.hpp"
#include "hook/refusal.hpp"

namespace tenure::engines::torch {
namespace {

using heap::Heap;

constinit FunctionPair pair({"libc10", "_ZN3c109alloc_cpuEm", "_ZN3c108free_cpuEPv"});

// c10::detail::torchCheckFail(function, file, line, message) throws the c10::Error that its own allocator would.
void throw_in_torch(const void* original, const char* message) {
  using Fail = void (*)(const char*, const char*, uint32_t, const char*);
  const char* library = module_name_at(original);
  if (void* fail = library ? hook::symbol_in(library, "_ZN3c106detail14torchCheckFailEPKcS2_jS2_") : nullptr)
    reinterpret_cast<Fail>(fail)("alloc_cpu", "tenure", 0, message);
  hook::throw_in_host(message);
}

// Zero if the library lacks it.
template <class Result>
Result ask(const char* library, const char* symbol) {
  void* function = library ? hook::symbol_in(library, symbol) : nullptr;
  return function ? reinterpret_cast<Result (*)()>(function)() : Result();
}

// An exception must not leave an OpenMP region. at::parallel_for passes it on by itself, under a c10::ParallelGuard.
// Compiled kernels, oneDNN and extensions do not.
bool exception_would_end_process(const void* original) noexcept try {
  if (ask<bool>(module_name_at(original), "_ZN3c1013ParallelGuard10is_enabledEv")) return false;
  return std::ranges::any_of(hook::libraries_named("omp"),
                             [](const std::string& library) { return ask<int>(library.c_str(), "omp_get_level") > 0; });
} catch (const std::bad_alloc&) {
  return false;
}

// The place in libc10 that has called last, which spares finding its module again.
constinit std::atomic<const void*> own_caller = nullptr;

[[gnu::noinline]] void* allocate_slowly(void* (*original)(size_t), size_t bytes, const void* caller) {
  Heap* heap = bytes ? pair.heap(kPoolBlocks) : nullptr;
  if (!heap) return original(bytes);
  static constinit std::atomic_flag said;
  if (!said.test(std::memory_order_relaxed) && !said.test_and_set())
    heap::notice("PyTorch's tensors over NumPy arrays and mapped files are outside the pool and its budgets.");
  const auto* in_engine = reinterpret_cast<const void*>(original);
  const bool is_own = !caller || module_name_at(caller) == module_name_at(in_engine);
  if (is_own && caller != own_caller) own_caller = caller;
  const auto take = [&] {
    return is_own ? FunctionPair::allocate(*heap, bytes, /*long_lived=*/false)
                  : pair.allocate_for_other_module(*heap, bytes, /*long_lived=*/false);
  };
  const auto raise = [&](const char* message) {
    if (!exception_would_end_process(in_engine)) throw_in_torch(in_engine, message);
    heap::notice(
        "PyTorch cannot take a refusal inside an OpenMP region, so it was lent that memory outside the budget.");
  };
  void* block = hook::or_raise(take, raise);
  return block ? block : original(bytes);
}

// `caller` is null for libc10 itself.
[[gnu::always_inline]] inline void* allocate(void* (*original)(size_t), size_t bytes, const void* caller) {
  const bool is_own = !caller || caller == own_caller.load(std::memory_order_relaxed);
  Heap* heap = bytes && is_own ? pair.heap(kPoolBlocks) : nullptr;
  void* block = heap ? heap->try_allocate(bytes) : nullptr;
  return block ? block : allocate_slowly(original, bytes, caller);
}

void release(void (*original)(void*), void* block) noexcept {
  if (!pair.free(block)) original(block);
}

[[gnu::hot, gnu::aligned(64)]] void* redirected_allocate(size_t bytes) {
  return allocate(pair.original_allocate<void*(size_t)>(), bytes, nullptr);
}
[[gnu::hot, gnu::aligned(64)]] void redirected_release(void* block) {
  release(pair.original_free<void(void*)>(), block);
}

}  // namespace

constinit const Pooling kPooling{allocate, release};

void put_on_pool(lifetime::Handle scope) {
  pair.put_on_pool(kPoolBlocks, scope, reinterpret_cast<void*>(redirected_allocate),
                   reinterpret_cast<void*>(redirected_release));
}

}  // namespace tenure::engines::torch
