// What the descriptors say, taken together.
#pragma once

#include "engines/descriptor.hpp"

namespace tenure::engines {

std::span<const Descriptor* const> descriptors();

// Null if there is none.
const Descriptor* engine_named(std::string_view name);
const Descriptor* engine_of_module(std::string_view path);
bool is_drivers_module(std::string_view path);

// By a type's whole name. One that nobody describes is the program's own object.
record::Containment containment_of(std::string_view type);

// runtimes/authors.hpp's answers, with every engine's marks.
runtimes::Author author_of_module(std::string_view path);
runtimes::Author author_of(const Frame& frame);
// The same, unless a report has decided.
bool is_users(const Frame& frame);

}  // namespace tenure::engines
