// Answers the command's requests for a walk of the heap, on the recorder's thread.
#pragma once

namespace tenure::agent {

void start_answering_requests();

}  // namespace tenure::agent
