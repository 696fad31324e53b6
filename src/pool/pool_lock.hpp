#pragma once

#include <mutex>

#include "pool/brief_lock.hpp"

namespace tenure::pool {

// The lock of a pool in any space. The holder of a CUDA pool's may be in the driver for a long time, so its waiters
// sleep until they are woken.
class PoolLock {
 public:
  // `brief` is null for a pool of CUDA's memory.
  explicit PoolLock(BriefLock* brief) : brief_(brief) {}

  void lock() { brief_ ? brief_->lock() : sleeping_.lock(); }
  void unlock() { brief_ ? brief_->unlock() : sleeping_.unlock(); }

 private:
  BriefLock* const brief_;
  std::mutex sleeping_;
};

}  // namespace tenure::pool
