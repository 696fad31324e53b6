#include "hook/interposer.hpp"

#include <cstring>

#include "base/modules.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "hook/barrier.hpp"
#include "hook/symbols.hpp"

namespace tenure::hook {

void* Originals::for_caller(const void* caller) {
  const uint64_t module = mix(reinterpret_cast<uintptr_t>(module_name_at(caller)), unload_generation() << 48);
  for (const Known& known : known_) {
    void* original = known.original.load(std::memory_order_relaxed);
    if (known.key.load(std::memory_order_relaxed) == mix(module, reinterpret_cast<uintptr_t>(original)))
      return original;
  }
  void* original = find_original(symbol_, caller);
  if (original) {
    Known& known = known_[next_++ % known_.size()];
    known.original = original;
    known.key = mix(module, reinterpret_cast<uintptr_t>(original));
  }
  return original;
}

std::optional<size_t> Originals::hand_over(void* original) {
  const char* module = module_name_at(original);
  // Within one library, as when CUDA hands out an inner function for an exported one, either will do.
  for (const char* wanted : {module, static_cast<const char*>(nullptr)}) {
    for (size_t place = 0; place < handed_.size(); ++place) {
      void* earlier = handed_[place];
      if (module_name_at(earlier) == wanted && handed_[place].compare_exchange_strong(earlier, original)) return place;
    }
  }
  observe(
      [&] { notice(strf("More than four libraries with {} are loaded, and the later are not watched.", symbol_)); });
  return std::nullopt;
}

cpu::ByValue forwardable(const cpu::ByValue& argument) {
  const auto* bytes = reinterpret_cast<const char*>(&argument);
  const size_t in_page = cpu::kSmallestPage - reinterpret_cast<uintptr_t>(bytes) % cpu::kSmallestPage;
  const bool is_whole = in_page >= sizeof argument || system::is_readable(bytes + in_page);
  cpu::ByValue copy;
  std::memcpy(&copy, bytes, is_whole ? sizeof argument : in_page);
  return copy;
}

}  // namespace tenure::hook
