// realloc works in its block's arena, whichever thread calls it. So a small block is made to take the arena's free end,
// and gives it up again once its pages are discarded. A wrong guess of the layout harms nothing that is not ours.
#include "base/glibc_arenas.hpp"

#include <array>
#include <atomic>
#include <cstdlib>

#include "base/cpu.hpp"
#include "base/glibc_heap.hpp"
#include "base/system.hpp"

namespace tenure::glibc_arenas {
namespace {

using glibc_heap::kHeapSize;

constexpr size_t kSmall = 2048;  // too large for a thread's cache, which has blocks of any arena
constexpr uint64_t kWorthwhile = 256 << 10;
constexpr size_t kTopInArena = 96;

struct Foothold {
  std::atomic<uintptr_t> arena;
  std::atomic<bool> is_ready;
  std::array<void*, 6> blocks;  // several, since any larger free chunk is handed out before the end
};

constinit std::array<Foothold, 256> footholds{};

uintptr_t word_at(uintptr_t address) {
  uintptr_t word = 0;
  system::read_memory(address, &word, sizeof word);
  return word;
}

// Zero for the main arena, for a block with a mapping of its own, and mostly for another allocator's.
uintptr_t arena_of(void* block) {
  constexpr uintptr_t kInThreadsArena = 4;
  const auto address = reinterpret_cast<uintptr_t>(block);
  const uintptr_t arena =
      word_at(address - sizeof address) & kInThreadsArena ? word_at(address / kHeapSize * kHeapSize) : 0;
  // An arena follows the description of its first heap, which points at it.
  return arena % kHeapSize < 256 && word_at(arena / kHeapSize * kHeapSize) == arena ? arena : 0;
}

void resize(void*& block, size_t bytes) {
  if (void* moved = std::realloc(block, bytes)) block = moved;
}

void trim(Foothold& foothold) {
  for (void*& block : foothold.blocks) {
    const uint64_t size = word_at(word_at(foothold.arena + kTopInArena) + sizeof(uintptr_t)) & ~uint64_t{7};
    if (size < kWorthwhile || size > kHeapSize) break;
    void* large = arena_of(block) == foothold.arena ? std::realloc(block, size - cpu::page_size()) : nullptr;
    if (!large) continue;
    block = large;
    const uintptr_t first_page = (reinterpret_cast<uintptr_t>(large) / cpu::page_size() + 1) * cpu::page_size();
    system::discard_pages(reinterpret_cast<void*>(first_page), (size / cpu::page_size() - 2) * cpu::page_size());
  }
  for (void*& block : foothold.blocks) resize(block, kSmall);
}

}  // namespace

void include_own() {
  static constinit thread_local bool is_included = false;
  if (is_included) return;
  is_included = true;
  void* probe = std::malloc(kSmall);
  const uintptr_t arena = arena_of(probe);
  std::free(probe);
  for (Foothold& foothold : footholds) {
    uintptr_t known = 0;
    if (arena && foothold.arena.compare_exchange_strong(known, arena)) {
      for (void*& block : foothold.blocks) block = std::malloc(kSmall);
      foothold.is_ready = true;
      return;
    }
    if (known == arena) return;
  }
}

void trim() {
  for (Foothold& foothold : footholds) {
    if (!foothold.is_ready.exchange(false)) continue;
    trim(foothold);
    foothold.is_ready = true;
  }
}

}  // namespace tenure::glibc_arenas
