#pragma once

#include "backend/backend.hpp"
#include "backend/cuda_device.hpp"

namespace tenure::backend {

// With virtual memory mapping if the device has it and `may_map`; otherwise with plain allocations.
std::unique_ptr<Backend> make_device_backend(CudaDevice& device, bool may_map = true);

// Page-locked host memory that every device can use.
std::unique_ptr<Backend> make_pinned_backend();

}  // namespace tenure::backend
