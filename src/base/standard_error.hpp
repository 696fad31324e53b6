#pragma once

#include <string_view>

namespace tenure {

// Writes to the host's standard error, in a way that cannot harm the host. The text is dropped if descriptor 2
// is no longer what it was when the process started: a daemon that closed it may have a data file there by now.
void tell_host(std::string_view text) noexcept;

}  // namespace tenure
