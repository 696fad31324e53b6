#pragma once

#include "record/recorder.hpp"

namespace tenure::agent {

// Null if this process is not watched.
record::Recorder* recorder() noexcept;

// Call it outside malloc, with no lock held: it searches the loaded libraries.
void discover_runtimes() noexcept;

}  // namespace tenure::agent
