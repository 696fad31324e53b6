#pragma once

#include <atomic>

#include "record/recorder.hpp"

namespace tenure::capi {

// The recorder, with the registry joined to it. A program that only runs under the agent never gets here.
record::Recorder& started();

// Whether a call without a site gets a whole native stack.
constinit inline std::atomic<bool> captures_stacks{false};

}  // namespace tenure::capi
