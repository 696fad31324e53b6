#pragma once

#include <stdexcept>

namespace tenure {

// Something that the user gave us is wrong. The message names the cause and, for a file, the line or offset.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace tenure
