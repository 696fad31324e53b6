#pragma once

namespace tenure {

// The function that was given to pthread_create for the calling thread. Null for the main thread, and if the C library
// does not say.
const void* thread_start_function() noexcept;

}  // namespace tenure
