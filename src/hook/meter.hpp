// Measures what an engine's call keeps, for an object whose size the engine does not state.
#pragma once

#include <cstdint>

namespace tenure::hook {

// While one exists, the files that this thread maps are part of an object that is counted, and get no series.
class MappingsIncluded {
 public:
  MappingsIncluded() { ++depth; }
  ~MappingsIncluded() { --depth; }
  MappingsIncluded(const MappingsIncluded&) = delete;

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local unsigned depth = 0;
};

// What this thread takes from malloc or maps of files while one exists, less what it gives back.
class Meter {
 public:
  Meter();
  ~Meter();
  Meter(const Meter&) = delete;

  int64_t change() const { return bytes - before_; }

  // The rest is for the hooks of malloc and mmap.
  static bool is_running() { return depth > 0; }
  static void add(int64_t change) { bytes += change; }
  // `switch_hooks` learns whether any thread has a meter, so that malloc pays nothing while none has.
  static void connect(void (*switch_hooks)(bool on));

 private:
  // Not a pointer to the meter, since green threads move stacks.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local unsigned depth = 0;
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local int64_t bytes = 0;

  const MappingsIncluded included_;
  const int64_t before_ = bytes;
};

}  // namespace tenure::hook
