#pragma once

#include <string>
#include <vector>

namespace tenure::record {

// Masks the values of arguments that are named like a secret, and the credentials in URLs.
void mask_secrets(std::vector<std::string>& command);

}  // namespace tenure::record
