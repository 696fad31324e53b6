// Makes the calls to the real libc10 that PyTorch's GPU allocator makes, which a build without CUDA never does.
#include <c10/core/Allocator.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>

#include "engines/torch/abi.hpp"

namespace {

namespace ours = tenure::engines::torch;

static_assert(sizeof(ours::Device) == sizeof(c10::Device) && std::is_trivially_copyable_v<c10::Device>);
static_assert(ours::Device::kCuda == static_cast<int8_t>(c10::DeviceType::CUDA));
static_assert(sizeof(ours::SourceLocation) == sizeof(c10::SourceLocation));
static_assert(offsetof(ours::SourceLocation, line) == offsetof(c10::SourceLocation, line));
static_assert(sizeof(c10::OutOfMemoryError) == sizeof(c10::Error) && 2 * sizeof(c10::Error) <= ours::kRoomForObject);

using Allocate = void* (*)(size_t, int, void*);

// Asks a pluggable allocator for each large tensor, so that its exception passes through PyTorch.
struct Asking final : c10::Allocator {
  Allocate ask = nullptr;

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes >= size_t{1} << 20) ask(bytes, 0, nullptr);
    return c10::GetDefaultCPUAllocator()->allocate(bytes);
  }
  void copy_data(void* target, const void* source, size_t bytes) const override { std::memcpy(target, source, bytes); }
};

}  // namespace

extern "C" {

void report_use(void* block, int64_t change, size_t allocated, size_t reserved, int8_t device) {
  c10::reportMemoryUsageToProfiler(block, change, allocated, reserved, c10::Device(c10::DeviceType::CUDA, device));
}

void report_refusal(int64_t bytes, size_t allocated, size_t reserved, int8_t device) {
  c10::reportOutOfMemoryToProfiler(bytes, allocated, reserved, c10::Device(c10::DeviceType::CUDA, device));
}

void ask_for_large_tensors(Allocate ask) {
  static Asking& allocator = *new Asking;
  allocator.ask = ask;
  c10::SetCPUAllocator(&allocator, UINT8_MAX);
}
}
