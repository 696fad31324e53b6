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

// One that keeps track of a device's memory, of which a child gets none.
class DeviceSource : public LockedSource {
 public:
  void after_fork(bool in_child) override {
    mutex_.unlock();
    if (in_child) forget();
  }

 protected:
  ~DeviceSource() = default;
};

}  // namespace tenure::hook
