#pragma once

#include <atomic>

#include "hook/symbols.hpp"

namespace tenure::hook {

// The definition that a function of the C library would have without the agent, which may be another wrapper's.
template <class Signature>
class Next {
 public:
  explicit constexpr Next(const char* symbol, const char* version = nullptr) : symbol_(symbol), version_(version) {}

  // A look-up is not safe in a signal handler or a vfork child, so start-up calls this for those that may run there.
  Signature* get() {
    if (!function_.load(std::memory_order_relaxed))
      function_ = reinterpret_cast<Signature*>(find_next(symbol_, version_));
    return function_.load(std::memory_order_relaxed);
  }

 private:
  const char* symbol_;
  const char* version_;
  std::atomic<Signature*> function_ = nullptr;
};

}  // namespace tenure::hook
