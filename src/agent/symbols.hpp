// Symbol look-up past the agent's own exports.
#pragma once

namespace tenure::agent {

// The next definition in the global scope. It allocates nothing when it finds one.
void* find_next(const char* symbol);

}  // namespace tenure::agent
