#pragma once

#include "backend/backend.hpp"
#include "backend/cuda_device.hpp"

namespace tenure::backend {

// With virtual memory mapping if the device has it and `may_map`; otherwise with plain allocations.
std::unique_ptr<Backend> make_device_backend(CudaDevice& device, bool may_map = true);

// Page-locked host memory that every device can use.
std::unique_ptr<Backend> make_pinned_backend();

// Every other device's kernels can reach its memory.
bool has_only_peers(const CudaDevice& device);
// From now on, a new backend for any other device does not map. A copy that names no contexts, as PyTorch's under a
// pluggable allocator, goes through the host only for plain allocations.
void map_only_among_peers();

}  // namespace tenure::backend
