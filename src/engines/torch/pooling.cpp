#include "engines/torch/pooling.hpp"

#include "base/modules.hpp"
#include "base/text.hpp"
#include "engines/function_pair.hpp"
#include "engines/pools.hpp"
#include "engines/torch/descriptor.hpp"
#include "hook/imports.hpp"
#include "hook/refusal.hpp"

namespace tenure::engines::torch {
namespace {

using heap::Heap;

constinit FunctionPair pair({"libc10", "_ZN3c109alloc_cpuEm", "_ZN3c108free_cpuEPv"});
constinit std::atomic<Heap*> device_heap = nullptr;

// c10::detail::torchCheckFail(function, file, line, message) throws the c10::Error that its own allocator would.
void throw_in_torch(const void* original, const char* message) {
  using Fail = void (*)(const char*, const char*, uint32_t, const char*);
  const char* library = module_name_at(original);
  if (void* fail = library ? hook::symbol_in(library, "_ZN3c106detail14torchCheckFailEPKcS2_jS2_") : nullptr)
    reinterpret_cast<Fail>(fail)("alloc_cpu", "tenure", 0, message);
  hook::throw_in_host(message);
}

void* take_from_pool(size_t bytes) {
  Heap* heap = pair.heap(kPoolBlocks);
  if (!heap) return nullptr;
  static constinit std::atomic_flag said;
  if (!said.test(std::memory_order_relaxed) && !said.test_and_set())
    heap::notice("PyTorch's tensors over NumPy arrays and mapped files are outside the pool and its budgets.");
  return heap->allocate(lifetime::Space::kHost, bytes);
}

void* allocate(void* (*original)(size_t), size_t bytes) {
  const auto raise = [&](const char* message) { throw_in_torch(reinterpret_cast<void*>(original), message); };
  void* block = bytes ? hook::or_raise([&] { return take_from_pool(bytes); }, raise) : nullptr;
  return block ? block : original(bytes);
}

void release(void (*original)(void*), void* block) noexcept {
  if (!pair.free(block)) original(block);
}

void* redirected_allocate(size_t bytes) { return allocate(pair.original_allocate<void*(size_t)>(), bytes); }
void redirected_release(void* block) { release(pair.original_free<void(void*)>(), block); }

}  // namespace

constinit const Pooling kPooling{allocate, release};

void put_on_pool(lifetime::Handle scope) {
  pair.put_on_pool(kPoolBlocks, scope, reinterpret_cast<void*>(redirected_allocate),
                   reinterpret_cast<void*>(redirected_release));
}

void put_devices_on_pool(lifetime::Handle scope) {
  Heap& heap = Heap::of(kPoolBlocks.name, scope);
  buffer::device_of(lifetime::cuda_space(0));
  device_heap = &heap;
}

void* allocate_on_device(size_t bytes, int device, void* stream) {
  if (device < 0 || device >= TENURE_MAX_DEVICES) lifetime::fail(TENURE_INVALID_ARGUMENT, strf("no cuda:{}", device));
  Heap* heap = device_heap;
  if (!heap) {
    Heap* const first = &Heap::of(kPoolBlocks.name, lifetime::process_scope());
    if (device_heap.compare_exchange_strong(heap, first)) heap = first;
  }
  const lifetime::Space space = lifetime::cuda_space(static_cast<unsigned>(device));
  return heap->allocate(space, bytes, false,
                        backend::Stream{&buffer::device_of(space), static_cast<backend::cuda::StreamHandle>(stream)});
}

}  // namespace tenure::engines::torch
