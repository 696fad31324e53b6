// Large requests that the system has refused. A crash often follows at once.
#pragma once

#include "record/containment.hpp"

namespace tenure::agent {

void start_noting_refusals();

// For a hook, after the failure. It keeps errno.
void note_refusal(const record::Type& type, size_t bytes, const void* caller) noexcept;

}  // namespace tenure::agent
