// malloc_trim leaves the free end of each thread's arena, which may be 64 MiB. This gives that back too.
#pragma once

namespace tenure::glibc_arenas {

// From now on the calling thread's arena is trimmed. That keeps 12 KiB in it.
void include_own();

void trim();

}  // namespace tenure::glibc_arenas
