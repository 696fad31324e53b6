#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace tenure::backend {

// Throws Error if the space needs a driver or a device that is not there.
std::unique_ptr<Backend> make_backend(Space space);

}  // namespace tenure::backend
