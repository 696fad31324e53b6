#include "engines/hooking.hpp"
#include "engines/torch/descriptor.hpp"
#include "engines/torch/device_tensors.hpp"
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

// The allocator's lock is held in these two, so nothing here may wait for a runtime's own.
void report_use(void (*original)(void*, int64_t, size_t, size_t, Device), void* block, int64_t change, size_t allocated,
                size_t reserved, Device device) {
  if (device.is_gpu()) observe([&] { device_tensor_changed(block, change, {device.index, allocated, reserved}); });
  original(block, change, allocated, reserved, device);
}

void report_refusal(void (*original)(int64_t, size_t, size_t, Device), int64_t bytes, size_t allocated, size_t reserved,
                    Device device) {
  if (device.is_gpu())
    observe([&] { device_tensor_refused(static_cast<uint64_t>(bytes), {device.index, allocated, reserved}); });
  original(bytes, allocated, reserved, device);
}

}  // namespace

TENURE_DEFINE_ENTRIES(TENURE_TORCH_ENTRIES, 0)

}  // namespace tenure::engines::torch
