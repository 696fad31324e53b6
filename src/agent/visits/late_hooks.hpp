// The loader has bound a running process's calls without the agent. This leads them to its hooks. They are never led
// back, since a thread may be inside one: a hook that is not watching only forwards.
#pragma once

namespace tenure::agent {

// For every module that is loaded now. Calls must take turns.
void patch_imports();

}  // namespace tenure::agent
