// Notices a double release that the guard does not stop. It is cheap: no stack is taken, and a collision forgets one.
#pragma once

#include "record/snapshot.hpp"

namespace tenure::hook::recent_releases {

void add(const record::Type& type, const void* object, StackId made_at);
void remove(const void* object);
void clear();

// For the release of an object that the ledger lacks. Use it inside `observe`, before anything is allocated.
void check(const record::Type& type, const void* object);

}  // namespace tenure::hook::recent_releases
