#include "base/unwinder.hpp"

#include <cstring>

#include "base/call_frames.hpp"
#include "base/system.hpp"

namespace tenure {
namespace {

bool ends_handler(uintptr_t address) {
  const auto* code = reinterpret_cast<const char*>(address);
  return cpu::kUndescribedEndOfHandler && address % 4 == 0 && system::is_readable(code) &&
         system::is_readable(code + 4) && !std::memcmp(code, &cpu::kUndescribedEndOfHandler, 8);
}

}  // namespace

Unwinder::Unwinder(cpu::Frame frame)
    : registers_(cpu::registers_of_caller(frame)),
      slot_(frame.return_address_slot()),
      readable_page_(slot_ / cpu::kSmallestPage) {}

[[gnu::no_sanitize("address", "thread")]] bool Unwinder::load(uintptr_t address, uintptr_t& value) {
  if (address % sizeof value != 0 || address < registers_.stack_pointer) return false;
  const auto* word = reinterpret_cast<const uintptr_t*>(address);
  if (address / cpu::kSmallestPage != readable_page_ && !system::is_readable(word)) return false;
  readable_page_ = address / cpu::kSmallestPage;
  value = *word;
  return true;
}

bool Unwinder::step() {
  using Base = FrameRule::Base;
  // The return address may already belong to the next function.
  const std::optional<FrameRule> rule = frame_rule_at(registers_.return_address - 1);
  if (!rule) return stop(ends_handler(registers_.return_address) ? End::kSignalHandler : End::kUnknownCode);
  if (rule->is_signal_frame) return stop(End::kSignalHandler);
  if (rule->return_address.base == Base::kUnknown) return stop(End::kOutermost);

  cpu::Registers caller = registers_;
  // Zero, which cannot be loaded, if it is not known.
  const auto address_of = [&](FrameRule::Place place) -> uintptr_t {
    const uintptr_t base = place.base == Base::kStackPointer   ? registers_.stack_pointer
                           : place.base == Base::kFramePointer ? registers_.frame_pointer
                           : place.base == Base::kFrameAddress ? caller.stack_pointer
                                                               : 0;
    return base ? base + static_cast<uintptr_t>(place.offset) : 0;
  };
  caller.stack_pointer = address_of(rule->frame_address);
  if (rule->frame_address_is_stored && !load(caller.stack_pointer, caller.stack_pointer))
    return stop(End::kUnknownCode);
  // Each frame lies above the last, so the walk ends.
  if (caller.stack_pointer <= registers_.stack_pointer) return stop(End::kUnknownCode);
  if (rule->frame_pointer.base != Base::kUnchanged && !load(address_of(rule->frame_pointer), caller.frame_pointer))
    caller.frame_pointer = 0;
  const uintptr_t slot = address_of(rule->return_address);
  if (!load(slot, caller.return_address) || !caller.return_address) return stop(End::kUnknownCode);
  caller.return_address = cpu::without_signature(caller.return_address);
  registers_ = caller;
  slot_ = slot;
  return true;
}

}  // namespace tenure
