// How a process that is not the command's child has ended. Linux tells that from 6.15 on.
#pragma once

#include <optional>

#include "base/files.hpp"

namespace tenure::attach {

class ExitStatus {
 public:
  // While it is alive.
  explicit ExitStatus(pid_t pid);

  // As `wait` gives it. It is known only once the parent has had it, which this waits a moment for.
  std::optional<int> get() const;

 private:
  Descriptor handle_;
};

}  // namespace tenure::attach
