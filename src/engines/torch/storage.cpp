// PyTorch's CPU tensor storage. Its default allocator gets every block from two functions that libc10 exports, so
// they can be hooked by name, with no need for the C++ ABI of the user's build.
#include "engines/entries.hpp"
#include "engines/interposer.hpp"
#include "engines/pooling.hpp"

namespace tenure::engines::torch {
namespace {

void* allocate(void* (*original)(size_t), size_t bytes) {
  const Unsampled counted_exactly;
  void* block = adapters() ? adapters()->allocate_for_torch(original, bytes) : original(bytes);
  if (block) observe([&] { made(block, {"torch.Storage", here(), bytes}); });
  return block;
}

void release(void (*original)(void*), void* block) {
  if (block) observe([&] { releasing(block); });
  adapters() ? adapters()->free_for_torch(original, block) : original(block);
}

}  // namespace

// c10::alloc_cpu(size_t) and c10::free_cpu(void*)
#define TENURE_TORCH_HOOKS(HOOK)                                    \
  HOOK(_ZN3c109alloc_cpuEm, allocate, void*, (size_t bytes), bytes) \
  HOOK(_ZN3c108free_cpuEPv, release, void, (void* block), block)

TENURE_TORCH_HOOKS(TENURE_EXPORT_HOOK)

std::span<const Entry> entries() {
  static constexpr Entry kEntries[] = {TENURE_TORCH_HOOKS(TENURE_HOOK_ENTRY)};
  return kEntries;
}

}  // namespace tenure::engines::torch
