// What is known of libraries that have no hooks: how to free what they make.
#pragma once

#include "engines/descriptor.hpp"
#include "report/report.hpp"

namespace tenure::report {

// For a leak that was made through one of them. Otherwise empty.
std::string_view library_advice(const Finding& finding);

// Null unless its stack passes through one.
const engines::KnownCache* known_cache_of(const Finding& finding);

}  // namespace tenure::report
