// The one recorder of a process, which the library and the agent both write through.
#pragma once

#include "record/recorder.hpp"

namespace tenure::capi {

record::Recorder& process_recorder();

}  // namespace tenure::capi

// For the agent alone, and no part of the C ABI. Null unless `version` is this library's own, since the
// two share C++ objects.
extern "C" [[gnu::visibility("default")]] tenure::record::Recorder* tenure_private_recorder(const char* version);
