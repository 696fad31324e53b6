#include "agent/sampling/sampler.hpp"

#include <sys/mman.h>
#include <x86intrin.h>

#include <atomic>
#include <cerrno>
#include <cmath>

#include "agent/runtimes/runtimes.hpp"
#include "agent/state.hpp"
#include "base/modules.hpp"
#include "base/native_stack.hpp"
#include "base/text.hpp"

namespace tenure::agent {
namespace {

// Enough to show which library allocated, above the frames in the user's language.
constexpr size_t kNativeFramesAboveManaged = 12;

constinit std::atomic<const char*> allocator_module = nullptr;

}  // namespace

uint64_t Countdown::draw() {
  random_ += 0x9e3779b97f4a7c15;
  const double uniform = static_cast<double>((mix(random_, random_ >> 32) >> 11) + 1) * 0x1p-53;
  return static_cast<uint64_t>(-std::log(uniform) * kMeanSamplingGap);
}

double Countdown::restart(size_t bytes) {
  if (random_ == 0) {
    // Without a first gap of its own, each thread's first block would always be picked.
    random_ = mix(__rdtsc(), reinterpret_cast<uintptr_t>(this));
    left_ = draw();
    if (!passes(bytes)) return 0;
  }
  left_ = draw();
  // Gaps are exponential, so a block is picked with probability 1 - e^(-bytes / mean).
  return bytes ? -1 / std::expm1(-static_cast<double>(bytes) / kMeanSamplingGap) : 0;
}

void set_allocator_module(const void* address) { allocator_module = module_name_at(address); }

Party party_at(const void* address) {
  const char* path = module_name_at(address);
  if (!path) return Party::kProgram;
  const std::string_view name = file_name(*path ? path : program_invocation_name);
  if (name.starts_with("libtenure.so") || name == "libtenure-agent.so") return Party::kTenure;
  if (name.starts_with("libc.so") || name.starts_with("ld-linux") || name.starts_with("libgcc_s"))
    return Party::kSystem;
  if (path == allocator_module) return Party::kAllocator;
  if (name == "libjvm.so" || name == "libcoreclr.so" || name.starts_with("libclr")) return Party::kRuntime;
  return name.starts_with("python") || name.starts_with("libpython") ? Party::kInterpreter : Party::kProgram;
}

StackId sampled_stack(const void* caller, Party party) {
  StackTable& table = recorder()->stacks();
  // A compiler thread has thousands of stacks, and none is the user's. The unwinder itself allocates under its lock.
  const bool in_unwinder = party == Party::kSystem && file_name(module_name_at(caller)).starts_with("libgcc_s");
  if (party == Party::kRuntime || in_unwinder || table.crowded()) return capture_caller(table, caller);
  for (const Runtime* runtime : kRuntimes) {
    const std::optional<StackId> managed = runtime->safe_in_malloc ? runtime->capture(table) : std::nullopt;
    if (!managed) continue;
    // The interpreter's own C frames tell nothing that its Python frames do not.
    const StackId native =
        party == Party::kInterpreter ? capture_caller(table, caller) : capture_native_stack(table, caller);
    return table.join(native, kNativeFramesAboveManaged, *managed);
  }
  return capture_native_stack(table, caller);
}

void wake_for_sample(uint64_t bytes, Party party) {
  static constinit std::atomic<uint64_t> total = 0;
  // The C library may be holding a lock that starting a thread needs.
  if (party == Party::kSystem || !recorder()->dormant()) return;
  total += bytes;
  if (total >= 256 * kMiB || recorder()->age() >= std::chrono::milliseconds(500)) recorder()->wake();
}

void** allocate_fork_cleared_page() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  madvise(page, 1, MADV_WIPEONFORK);
  return static_cast<void**>(page);
}

}  // namespace tenure::agent
