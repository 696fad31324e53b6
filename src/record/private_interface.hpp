// How the agent reaches libtenure. It is no part of the C ABI: the two share C++ objects, so each call takes
// kPrivateInterface and gives null unless that is the library's own. The calls keep their names and parameters, so that
// an agent still loads beside any other version of the library.
#pragma once

#include "record/recorder.hpp"

namespace tenure::record {

// The version, and a digest of the sources of what is shared.
extern const char* const kPrivateInterface;

}  // namespace tenure::record

extern "C" [[gnu::visibility("default")]] tenure::record::Recorder* tenure_private_recorder(const char* interface);
