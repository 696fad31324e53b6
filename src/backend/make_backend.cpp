#include "backend/make_backend.hpp"

#include "backend/cuda_backends.hpp"
#include "backend/host.hpp"

namespace tenure::backend {

std::unique_ptr<Backend> make_backend(Space space) {
  if (space.on_device()) return make_device_backend(CudaDevice::get(space.device));
  return space == Space::pinned() ? make_pinned_backend() : make_host_backend();
}

}  // namespace tenure::backend
