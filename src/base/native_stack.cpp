// Unwinding takes a few hundred nanoseconds a frame. But a loop comes back with the very same stack, and that is quick
// to confirm: each return address is still where the unwinder found it. So only a new stack is unwound.
#include "base/native_stack.hpp"

#include <array>
#include <atomic>

#include "base/modules.hpp"
#include "base/unwinder.hpp"

namespace tenure {
namespace {

constexpr size_t kDepth = 64;

struct Walk {
  uintptr_t base = 0;  // the capturing frame
  uint64_t generation = 0;
  StackId id = StackId::kUnknown;
  uint32_t depth = 0;
  std::array<uint32_t, kDepth> offsets{};  // of each return address, from `base`
  std::array<uintptr_t, kDepth> addresses{};

  // From the inside out: a frame is looked at only once all below it have proved to be the same.
  [[gnu::no_sanitize("address", "thread")]] bool still_holds() const {
    for (uint32_t at = 0; at < depth; ++at) {
      if (cpu::without_signature(*reinterpret_cast<const uintptr_t*>(base + offsets[at])) != addresses[at])
        return false;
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

// A stack's id, below the upper bits of the hash of its addresses. The table knows stacks by their names alone, so one
// that outlasts an unload keeps its id.
constexpr int kIdBits = 20;
constinit std::array<std::atomic<uint64_t>, 16384> named{};

Frame frame_at(uintptr_t return_address) {
  // The return address may already belong to the next line.
  const uintptr_t call = return_address - 1;
  const std::optional<Module> module = module_at(reinterpret_cast<const void*>(call));
  if (!module) return {};  // generated code, whose address would mean nothing later
  return {.module = module->path(), .build_id = module->build_id, .address = call - module->load_offset};
}

StackId name_stack(StackTable& table, uint64_t generation, std::span<const uintptr_t> addresses) {
  uint64_t key = mix(0, generation);
  for (const uintptr_t address : addresses) key = mix(key, address);
  std::atomic<uint64_t>& slot = named[key % named.size()];
  key = key >> kIdBits << kIdBits;
  if (const uint64_t known = slot ^ key; known >> kIdBits == 0) return static_cast<StackId>(known);
  std::vector<Frame> frames;
  for (const uintptr_t address : addresses) {
    Frame frame = frame_at(address);
    if (!frame.module.empty()) frames.push_back(std::move(frame));
  }
  const StackId id = table.add(frames);
  slot = key | static_cast<uint64_t>(id);
  return id;
}

}  // namespace

[[gnu::noinline]] StackId capture_native_stack(StackTable& table, uint64_t generation, const void* hint) {
  constexpr uintptr_t kLargestStack = uintptr_t{1} << 30;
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
    const Walk& earlier = set.walks[way];
    if (earlier.base == base && earlier.generation == generation && earlier.still_holds()) return earlier.id;
  }
  Walk walk{.base = base, .generation = generation};
  Unwinder unwinder(TENURE_THIS_FRAME);
  do {
    walk.offsets[walk.depth] = static_cast<uint32_t>(unwinder.slot() - base);
    walk.addresses[walk.depth++] = unwinder.return_address();
  } while (walk.depth < kDepth && unwinder.step());
  walk.id = name_stack(table, generation, std::span(walk.addresses).first(walk.depth));
  if (ours && unwinder.slot() - base < kLargestStack) set.walks[set.next++ % set.walks.size()] = walk;
  return walk.id;
}

[[gnu::noinline]] bool in_signal_handler() {
  Unwinder unwinder(TENURE_THIS_FRAME);
  // A handler is seldom deep, and a program can be.
  for (size_t depth = 0; depth < 2 * kDepth && unwinder.step();) ++depth;
  return unwinder.end() == Unwinder::End::kSignalHandler;
}

StackId capture_caller(StackTable& table, uint64_t generation, const void* return_address) {
  return name_stack(table, generation, std::array{reinterpret_cast<uintptr_t>(return_address)});
}

}  // namespace tenure
