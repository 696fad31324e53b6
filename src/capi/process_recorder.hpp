// The one recorder of a process, which the library and the agent both write through.
#pragma once

#include "record/recorder.hpp"

namespace tenure::capi {

record::Recorder& process_recorder();

}  // namespace tenure::capi
