#include "agent/sampling/sampler.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cmath>

#include "agent/sampling/wakers.hpp"
#include "base/cpu.hpp"
#include "base/modules.hpp"
#include "base/native_stack.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "hook/barrier.hpp"
#include "hook/symbols.hpp"
#include "runtimes/authors.hpp"
#include "runtimes/runtimes.hpp"

namespace tenure::agent {
namespace {

// Enough to show which library allocated, above the frames in the user's language.
constexpr size_t kNativeFramesAboveManaged = 12;

constinit std::atomic<double> mean_gap = 512 * kKiB;
constinit std::atomic<const char*> allocator_module = nullptr;

}  // namespace

void set_sampling_gap(uint64_t bytes) { mean_gap = static_cast<double>(std::max<uint64_t>(bytes, 1)); }

uint64_t Countdown::draw() {
  random_ += 0x9e3779b97f4a7c15;
  const double uniform = static_cast<double>((mix(random_, random_ >> 32) >> 11) + 1) * 0x1p-53;
  return static_cast<uint64_t>(-std::log(uniform) * mean_gap);
}

double Countdown::restart(size_t bytes) {
  if (random_ == 0) {
    // Without a first gap of its own, each thread's first block would always be picked.
    random_ = mix(cpu::cycle_count(), reinterpret_cast<uintptr_t>(this));
    left_ = draw();
    if (!passes(bytes)) return 0;
  }
  left_ = draw();
  // Gaps are exponential, so a block is picked with probability 1 - e^(-bytes / mean).
  return bytes ? -1 / std::expm1(-static_cast<double>(bytes) / mean_gap) : 0;
}

void set_allocator_module(const void* address) { allocator_module = module_name_at(address); }

Author author_at(const void* address) {
  const char* path = module_name_at(address);
  if (!path) return Author::kUser;
  const Author author = runtimes::author_of_module(*path ? path : program_invocation_name);
  if (author == Author::kTenure || author == Author::kSystem) return author;
  if (path == allocator_module) return Author::kAllocator;
  return author == Author::kRuntime || author == Author::kInterpreter ? author : Author::kUser;
}

SampledStack sampled_stack(const void* caller, Author author) {
  StackTable& table = hook::recorder()->stacks();
  const uint64_t generation = hook::unload_generation();
  // The loader may be in the middle of making a thread's local storage, which a runtime would use.
  const bool in_loader = author == Author::kSystem && file_name(module_name_at(caller)).starts_with("ld-");
  std::optional<StackId> managed = in_loader ? std::nullopt : runtimes::managed_stack_in_malloc(table);
  if (!managed && author == Author::kUser) managed = waker_of_this_thread(table);
  // A runtime's own C frames tell nothing that the program's do not, and a compiler thread has thousands of stacks.
  const bool is_brief = author == Author::kRuntime || (author == Author::kInterpreter && managed) || table.crowded();
  const StackId native =
      is_brief ? capture_caller(table, generation, caller) : capture_native_stack(table, generation, caller);
  if (!managed) return {native, author == Author::kRuntime};
  return {table.join(native, kNativeFramesAboveManaged, *managed)};
}

void wake_for_sample(uint64_t bytes, Author author) {
  static constinit std::atomic<uint64_t> total = 0;
  // The C library may be holding a lock that starting a thread needs.
  if (author == Author::kSystem || !hook::recorder()->dormant()) return;
  total += bytes;
  if (total >= 256 * kMiB || hook::recorder()->age() >= std::chrono::milliseconds(500)) hook::recorder()->wake();
}

}  // namespace tenure::agent
