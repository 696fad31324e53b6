// One walk, from the ledgers to its holders. Only the runtime's part of it pauses the program.
#pragma once

#include "record/request.hpp"
#include "record/walk.hpp"

namespace tenure::agent {

// For a source that prepares. Whatever goes wrong, the objects only become unknown, with the reason.
record::Walk walk_once(const record::Request& request, Clock::time_point deadline, Clock::time_point born_since = {});

}  // namespace tenure::agent
