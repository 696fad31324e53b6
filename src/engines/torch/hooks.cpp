#include "engines/hooking.hpp"
#include "engines/torch/descriptor.hpp"
#include "engines/torch/pooling.hpp"

namespace tenure::engines::torch {
namespace {

void* allocate(void* (*original)(size_t), size_t bytes, hook::Caller caller) {
  const hook::Unsampled counted_exactly;
  void* block = pools() ? pools()->of_torch->allocate(original, bytes, caller.return_address) : original(bytes);
  if (block) observe([&] { made(block, {&kStorage, here(), bytes}); });
  return block;
}

void release(void (*original)(void*), void* block) {
  if (block) observe([&] { releasing(block); });
  pools() ? pools()->of_torch->free(original, block) : original(block);
}

}  // namespace

TENURE_DEFINE_ENTRIES(TENURE_TORCH_ENTRIES, 0)

}  // namespace tenure::engines::torch
