// Creation sites: turning a place in the code into a number quickly, and back into words.
#pragma once

#include "base/stack.hpp"

namespace tenure::lifetime {

// Sites go into this table. Set it before the first one is made.
void use_stack_table(StackTable& table);
StackTable& stack_table();

// Both take no lock once they have seen the place, and give kUnknown rather than fail. The strings are literals.
StackId site_at(const char* function, const char* file, uint32_t line) noexcept;
StackId site_of_caller(const void* return_address) noexcept;

// The frame to show for a site. Without a line, its `file` is a module and an offset. Empty for an unknown site.
Frame frame_of(StackId site);

}  // namespace tenure::lifetime
