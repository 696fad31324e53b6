// Unwinding takes about a microsecond a frame. But a loop comes back with the very same stack, and that is quick to
// confirm: each return address is still where the unwinder found it. So only a new stack is unwound.
#include "base/native_stack.hpp"

#include <unwind.h>

#include <array>
#include <atomic>

#include "base/cpu.hpp"
#include "base/modules.hpp"

namespace tenure {
namespace {

struct Walk {
  uintptr_t base = 0;  // the capturing frame
  StackId id = StackId::kUnknown;
  uint32_t depth = 0;
  bool confirmable = false;
  std::array<uint32_t, StackTable::kMaxDepth> offsets{};  // of each return address, from `base`
  std::array<uintptr_t, StackTable::kMaxDepth> addresses{};

  // From the inside out: a frame is looked at only once all below it have proved to be the same.
  [[gnu::no_sanitize("address", "thread")]] bool still_holds() const {
    for (uint32_t at = 0; at < depth; ++at) {
      if (*reinterpret_cast<const uintptr_t*>(base + offsets[at]) != addresses[at]) return false;
    }
    return true;
  }
};

// Nobody waits for a set: whoever finds it busy unwinds.
struct Set {
  std::atomic_flag busy;
  uint8_t next = 0;
  std::array<Walk, 4> walks{};
};

constinit std::array<Set, 256> remembered{};

_Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* context) {
  constexpr uintptr_t kLargestStack = uintptr_t{1} << 30;
  Walk& walk = *static_cast<Walk*>(context);
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
  const uintptr_t slot = cpu::return_address_slot(_Unwind_GetCFA(frame));
  if (!address) return _URC_END_OF_STACK;
  if (slot < walk.base && walk.depth == 0) return _URC_NO_REASON;
  // A signal handler, or a switch of stacks, breaks the chain.
  if (interrupted || slot - walk.base > kLargestStack) walk.confirmable = false;
  walk.offsets[walk.depth] = static_cast<uint32_t>(slot - walk.base);
  walk.addresses[walk.depth++] = address;
  return walk.depth < StackTable::kMaxDepth ? _URC_NO_REASON : _URC_END_OF_STACK;
}

Frame frame_at(uintptr_t return_address) {
  // The return address may already belong to the next line.
  const uintptr_t call = return_address - 1;
  const std::optional<Module> module = module_at(reinterpret_cast<const void*>(call));
  if (!module) return {};  // generated code, whose address would mean nothing later
  return {.module = module->path(), .build_id = module->build_id, .address = call - module->load_offset};
}

StackId name_stack(StackTable& table, std::span<const uintptr_t> addresses) {
  uint64_t key = 0;
  for (const uintptr_t address : addresses) key = mix(key, address);
  if (const std::optional<StackId> known = table.find(key)) return *known;
  std::vector<Frame> frames;
  for (const uintptr_t address : addresses) {
    Frame frame = frame_at(address);
    if (!frame.module.empty()) frames.push_back(std::move(frame));
  }
  return table.add(key, frames);
}

}  // namespace

[[gnu::noinline]] StackId capture_native_stack(StackTable& table, const void* hint) {
  const auto base = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  Set& set = remembered[mix(base, reinterpret_cast<uintptr_t>(hint)) % remembered.size()];
  const bool ours = !set.busy.test_and_set(std::memory_order_acquire);
  struct Release {
    std::atomic_flag* flag;
    ~Release() {
      if (flag) flag->clear(std::memory_order_release);
    }
  } const release{ours ? &set.busy : nullptr};
  for (size_t way = 0; ours && way < set.walks.size(); ++way) {
    if (set.walks[way].base == base && set.walks[way].still_holds()) return set.walks[way].id;
  }
  Walk walk{.base = base, .confirmable = true};
  _Unwind_Backtrace(add_frame, &walk);
  walk.id = name_stack(table, std::span(walk.addresses).first(walk.depth));
  if (ours && walk.confirmable) set.walks[set.next++ % set.walks.size()] = walk;
  return walk.id;
}

bool in_signal_handler() {
  int interrupted = 0;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* found) {
        _Unwind_GetIPInfo(frame, static_cast<int*>(found));
        return *static_cast<int*>(found) ? _URC_END_OF_STACK : _URC_NO_REASON;
      },
      &interrupted);
  return interrupted;
}

StackId capture_caller(StackTable& table, const void* return_address) {
  return name_stack(table, std::array{reinterpret_cast<uintptr_t>(return_address)});
}

}  // namespace tenure
