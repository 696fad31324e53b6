#include "hook/guard_stubs.hpp"

#include <algorithm>
#include <cstring>

#include "hook/arguments.hpp"
#include "hook/barrier.hpp"
#include "hook/guard.hpp"
#include "hook/interposer.hpp"

namespace tenure::hook {

// A call's arguments, and then its result, as the assembly saves them.
struct Registers {
  static constexpr bool kIsX86 = cpu::kResultPointerIsFirst;

  std::array<uintptr_t, kIsX86 ? 6 : 8> integers;
  uintptr_t other;  // rax, or x8
  alignas(16) std::array<std::array<char, 16>, 8> vectors;

  uintptr_t& result() { return kIsX86 ? other : integers[0]; }
  uintptr_t result_pointer() const { return kIsX86 ? integers[0] : other; }
};
static_assert(sizeof(Registers) == (Registers::kIsX86 ? 192 : 208));

extern "C" {
extern char tenure_guard_stubs[2048][16];
void tenure_guard_forward(void* function, Registers& registers, const void* stack, size_t stack_bytes);
}

namespace {

struct Target {
  void* function;
  const Signature* signature;
  // The first argument may be a result's hidden pointer, with the object after it.
  bool may_return_struct = false;
  // Otherwise it only checks them.
  bool holds_objects = true;

  bool operator==(const Target&) const = default;
};

struct Stub {
  Target target{};
  std::atomic<bool> is_ready = false;
};
constinit std::array<Stub, std::size(tenure_guard_stubs)> stubs;
constinit std::atomic<size_t> stubs_taken = 0;

void* stub_for(const Target& target) {
  for (size_t at = 0; at < std::min(stubs_taken.load(), stubs.size()); ++at) {
    if (stubs[at].is_ready && stubs[at].target == target) return tenure_guard_stubs[at];
  }
  const size_t at = stubs_taken++;
  if (at >= stubs.size()) {
    observe([] { notice("Engines were loaded so often that the guard no longer checks all of their calls."); });
    return target.function;
  }
  stubs[at].target = target;
  stubs[at].is_ready = true;
  return tenure_guard_stubs[at];
}

// Such a function may rightly release its argument, or have its address reused before it returns.
bool sounds_like_a_release(std::string_view name) {
  constexpr std::string_view kWords[] = {"free", "release", "destroy", "delete", "close", "unload", "dispose"};
  return std::ranges::any_of(kWords, [&](std::string_view word) { return name.find(word) != name.npos; });
}

// A result's hidden pointer leads into the caller's frame, where no engine's object is.
bool is_in_callers_frame(uintptr_t address, const void* stack) {
  constexpr uintptr_t kLargestFrame = 16 << 10;
  return address - reinterpret_cast<uintptr_t>(stack) < kLargestFrame;
}

void add_objects(Uses& uses, const Signature& signature, bool returns_struct, const Registers& registers) {
  const unsigned places = signature.objects << (cpu::kResultPointerIsFirst && returns_struct);
  for (size_t at = 0; at < registers.integers.size(); ++at) {
    if (places >> at & 1) uses.add(reinterpret_cast<const void*>(registers.integers[at]));
  }
  for (const Signature::List& list : signature.lists) {
    const auto* objects = reinterpret_cast<const void* const*>(registers.integers[list.objects]);
    const auto length = static_cast<int32_t>(registers.integers[list.length]);
    for (int32_t at = 0; list.length && objects && at < length; ++at) uses.add(objects[at]);
  }
}

void fail(const Signature& signature, bool returns_struct, Registers& registers) {
  const uintptr_t hidden_pointer = registers.result_pointer();
  registers = {};
  if (signature.failure) registers.result() = static_cast<uintptr_t>(signature.failure());
  if (!returns_struct) return;
  std::memset(reinterpret_cast<void*>(hidden_pointer), 0, signature.result_bytes);
  registers.result() = hidden_pointer;
}

}  // namespace

// What the engine throws passes through.
extern "C" void tenure_guard_call(unsigned stub, Registers& registers, const cpu::ByValue& stack) {
  const Target& target = stubs[stub].target;
  const Signature& signature = *target.signature;
  const bool returns_struct =
      signature.result_bytes > 0 || (target.may_return_struct && is_in_callers_frame(registers.integers[0], &stack));
  Uses uses;
  add_objects(uses, signature, returns_struct, registers);
  if (uses.refused()) return fail(signature, returns_struct, registers);
  if (!target.holds_objects) uses.end();
  const cpu::ByValue on_stack = forwardable(stack);
  tenure_guard_forward(target.function, registers, &on_stack, sizeof on_stack);
}

void* guard_stub(void* function, const Signature& signature) noexcept { return stub_for({function, &signature}); }

void* guard_stub(void* function, std::string_view name) noexcept {
  static constexpr Signature kObjectFirst;
  if (!surely_reads(function, Argument::kFirst)) return function;
  const bool may_return_struct = cpu::kResultPointerIsFirst && surely_reads(function, Argument::kSecond);
  return stub_for({function, &kObjectFirst, may_return_struct, !sounds_like_a_release(name)});
}

}  // namespace tenure::hook
