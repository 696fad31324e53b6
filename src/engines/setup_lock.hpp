#pragma once

namespace tenure::engines {

// Held while an engine's calls are redirected or its allocator is registered, and across fork. It is the outermost of
// tenure's locks, so its holder may call the engine.
class SetupLock {
 public:
  SetupLock();
  SetupLock(const SetupLock&) = delete;
  ~SetupLock();

  static bool is_held_by_this_thread();
};

}  // namespace tenure::engines
