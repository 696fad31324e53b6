// The line of the user's Python code that is running. All of it needs the GIL.
#pragma once

#include <string>

#include "tenure/core.h"

namespace tenure::python {

// Code in files that start with this is the package's, not the user's.
void set_package_folder(std::string folder);
void capture_sites(bool enabled);
tenure_site here() noexcept;

}  // namespace tenure::python
