#pragma once

namespace tenure::agent {

// From now on, snapshots say what the resident pages of this process belong to.
void start_surveying();

}  // namespace tenure::agent
