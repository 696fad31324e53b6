#pragma once

#include <new>

namespace tenure::lifetime {

// The one T of the process. It is never destroyed, because other threads go on during exit, and making it needs no
// heap.
template <class T>
T& immortal() {
  alignas(T) static char storage[sizeof(T)];
  static T& made = *new (storage) T;
  return made;
}

}  // namespace tenure::lifetime
