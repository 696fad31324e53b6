#pragma once

#include <mutex>

#include "record/recorder.hpp"

namespace tenure::hook {

// A source with one lock.
class LockedSource : public record::Source {
 public:
  void contribute(record::Snapshot&) override {}
  void before_fork() override { mutex_.lock(); }
  void after_fork(bool) override { mutex_.unlock(); }

 protected:
  ~LockedSource() = default;
  std::timed_mutex mutex_;
};

}  // namespace tenure::hook
