// How `tenure attach` and the agent meet. The command makes a folder where the process can reach it, and keeps that
// locked. The agent records there until the lock is gone, which it also is once the command has been killed.
#pragma once

#include <string>

namespace tenure::record {

// It takes the folder's path, starts a thread and returns. An agent that is in the process already may be of another
// version, so this never changes.
inline constexpr const char* kVisitFunction = "tenure_private_visit";
// In place of a recording, the agent may leave this file, with the reason.
inline constexpr const char* kRefusalFile = "refusal";

// It follows no link, and leaves any folders.
void remove_files_in(int folder);

}  // namespace tenure::record
