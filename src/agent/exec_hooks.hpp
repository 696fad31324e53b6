#pragma once

namespace tenure::agent {

// Call it once, at start-up.
void prepare_for_exec();

}  // namespace tenure::agent
