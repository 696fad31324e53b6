#include "engines/interposer.hpp"

#include "base/modules.hpp"
#include "base/text.hpp"

namespace tenure::engines {

void* Originals::for_caller(const void* caller) {
  const uint64_t asker = mix(reinterpret_cast<uintptr_t>(module_name_at(caller)), unload_generation() << 48);
  for (const Known& known : known_) {
    void* original = known.original.load(std::memory_order_relaxed);
    if (known.key.load(std::memory_order_relaxed) == mix(asker, reinterpret_cast<uintptr_t>(original))) return original;
  }
  void* original = find_original(symbol_, caller);
  if (original) {
    Known& known = known_[next_++ % known_.size()];
    known.original = original;
    known.key = mix(asker, reinterpret_cast<uintptr_t>(original));
  }
  return original;
}

bool Originals::hand_over(void* original) {
  for (void* earlier = handed_; earlier != original;) {
    const char* earlier_module = earlier ? module_name_at(earlier) : nullptr;
    // Within one library, as when CUDA hands out an inner function for an exported one, either will do.
    if (earlier_module && earlier_module != module_name_at(original)) {
      observe([&] {
        notice(strf("A second library with {} is loaded, and calls that look it up are not watched.", symbol_));
      });
      return false;
    }
    if (handed_.compare_exchange_strong(earlier, original)) break;
  }
  return true;
}

}  // namespace tenure::engines
