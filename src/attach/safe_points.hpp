// Which thread may be made to call dlopen. It must hold no lock of malloc's or the loader's, and have stack to spare.
#pragma once

#include "attach/borrowed_thread.hpp"

namespace tenure::attach {

class SafePoints {
 public:
  SafePoints(const Process& process, const RemoteMemory& memory);

  // Those that look safe from outside, the least disturbed first. None is stopped for this.
  std::vector<pid_t> candidates() const;
  bool is_safe(const Position& position) const;

 private:
  struct Area : proc::Range {
    bool is_first_stack;
    bool may_hold_locks;
    bool is_loader;
  };

  const Area* area_at(uintptr_t address) const;
  bool has_room(const Position& position) const;

  const Process& process_;
  std::vector<Area> areas_;
};

}  // namespace tenure::attach
