// Tells AddressSanitizer and Valgrind about pooled host memory. Both are found at run time, so an ordinary build of
// tenure serves a program that runs under either. Without them these calls do nothing.
#pragma once

#include "backend/space.hpp"

namespace tenure::pool::tools {

bool present();

void note_allocated(backend::Address address, uint64_t bytes);
void note_freed(backend::Address address, uint64_t bytes);
// Whatever is mapped here next is not ours.
void note_unmapped(backend::Address address, uint64_t bytes);

void forbid(backend::Address address, uint64_t bytes);
void allow(backend::Address address, uint64_t bytes);

}  // namespace tenure::pool::tools
