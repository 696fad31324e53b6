#pragma once

#include "lifetime/lifetime.hpp"

namespace tenure::buffer {

// A call's own lease: it keeps an object and its payload alive, and gives no right to its bytes.
class KeepAlive {
 public:
  explicit KeepAlive(lifetime::Handle object) : lease_(lifetime::lease(object, {.accesses = false})) {}
  explicit KeepAlive(const lifetime::Lease& owned) : lease_(owned) {}
  KeepAlive(const KeepAlive&) = delete;
  ~KeepAlive() {
    try {
      lifetime::release(lease_.handle);
    } catch (const std::exception&) {
      // A destructor failed because another thread closed the object meanwhile. That is recorded, and not our failure.
    }
  }

  const lifetime::Lease* operator->() const { return &lease_; }
  // Null if the payload is of another type.
  template <class T>
  T* as() const {
    return dynamic_cast<T*>(lease_.payload);
  }

 private:
  lifetime::Lease lease_;
};

}  // namespace tenure::buffer
