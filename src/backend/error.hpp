#pragma once

#include <stdexcept>
#include <string>

namespace tenure::backend {

enum class Fault {
  kNoDriver,
  kNoDevice,
  kDeviceLost,  // for the rest of the process
  kForked,      // CUDA was started by the parent of this process
  kOutOfMemory,
  kBadArgument,
  kAlreadyFreed,
  kBusy,
  kDriver,  // any other refusal by the driver
};

// What backends and pools throw. The message is for users.
struct Error : std::runtime_error {
  Error(Fault cause, const std::string& message) : std::runtime_error(message), fault(cause) {}
  Fault fault;
};

}  // namespace tenure::backend
