#pragma once

#include <new>
#include <type_traits>

namespace tenure::hook {

// A call that frees an object. Unlike a std::function, it never needs memory.
class Destroy {
 public:
  Destroy() = default;

  template <class Call>
  Destroy(Call call) : run_([](const void* captures) { (*std::launder(static_cast<const Call*>(captures)))(); }) {
    static_assert(std::is_trivially_copyable_v<Call> && sizeof call <= sizeof captures_);
    new (captures_) Call(call);
  }

  void operator()() const { run_(captures_); }

 private:
  void (*run_)(const void*) = nullptr;
  alignas(void*) unsigned char captures_[2 * sizeof(void*)]{};
};

}  // namespace tenure::hook
