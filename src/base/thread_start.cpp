#include "base/thread_start.hpp"

#include <pthread.h>

#include <cstdint>

#include "base/glibc_variables.hpp"

namespace tenure {
namespace {

// How glibc describes a field of its thread record to debuggers.
struct Field {
  uint32_t bits, count, offset;
};

const auto* const start_field =
    static_cast<const Field*>(glibc_variable("_thread_db_pthread_start_routine", sizeof(Field)));

}  // namespace

const void* thread_start_function() noexcept {
  if (!start_field || start_field->bits != 8 * sizeof(void*)) return nullptr;
  return *reinterpret_cast<const void* const*>(pthread_self() + start_field->offset);
}

}  // namespace tenure
