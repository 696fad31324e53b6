#include "base/thread_start.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdint>

namespace tenure {
namespace {

// How glibc describes a field of its thread record to debuggers.
struct Field {
  uint32_t bits, count, offset;
};

// At load, since the look-up takes the loader's lock.
const auto* const start_field =
    static_cast<const Field*>(dlvsym(RTLD_DEFAULT, "_thread_db_pthread_start_routine", "GLIBC_PRIVATE"));

}  // namespace

const void* thread_start_function() noexcept {
  if (!start_field || start_field->bits != 8 * sizeof(void*)) return nullptr;
  return *reinterpret_cast<const void* const*>(pthread_self() + start_field->offset);
}

}  // namespace tenure
