#include "base/own_heap.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "base/cpu.hpp"
#include "base/system.hpp"

namespace tenure::own_heap {

// A block is a power of two, with this at its start.
struct alignas(16) Header {
  Header* next_free;
  size_t size_class;
};

// It needs no lock, since only one thread takes from the lists. The agent and the library free each other's blocks.
struct State {
  std::atomic<const void*> user;
  std::array<std::atomic<Header*>, 48> free_lists;
  std::array<Chunk, 24> chunks;
  std::atomic<size_t> chunk_count;
  uintptr_t unused;  // in the last chunk
};

// Both export it, and the loader makes them share one. Any other layout needs another name.
extern "C" {
[[gnu::visibility("default")]] constinit State tenure_private_own_heap_1{};
}

namespace {

constexpr size_t kFirstChunkBytes = 256 << 10;

State& state() { return tenure_private_own_heap_1; }

Header* carve(size_t bytes) {
  const size_t count = state().chunk_count;
  if (count == 0 || state().chunks[count - 1].end - state().unused < bytes) {
    if (count == state().chunks.size()) return nullptr;
    const size_t length = std::max(kFirstChunkBytes << count, bytes);
    void* pages = system::map_pages(length);
    if (!pages) return nullptr;
    const auto begin = reinterpret_cast<uintptr_t>(pages);
    state().chunks[count] = {begin, begin + length};
    state().chunk_count = count + 1;
    state().unused = begin;
  }
  state().unused += bytes;
  return reinterpret_cast<Header*>(state().unused - bytes);
}

}  // namespace

User::User() { state().user = cpu::thread_identity(); }
User::~User() { state().user = nullptr; }

void forget_user() {
  state().user = nullptr;
  // The fork may have come while a chunk was being added.
  if (const size_t count = state().chunk_count) {
    const Chunk& last = state().chunks[count - 1];
    if (state().unused < last.begin || state().unused > last.end) state().unused = last.begin;
  }
}

std::span<const Chunk> chunks() { return {state().chunks.data(), state().chunk_count.load(std::memory_order_acquire)}; }

bool serves_this_thread() { return state().user.load(std::memory_order_relaxed) == cpu::thread_identity(); }

void* allocate(size_t bytes) {
  if (bytes >> (state().free_lists.size() - 2)) return nullptr;
  const size_t size_class = std::bit_width(std::max<size_t>(bytes, 1) + sizeof(Header) - 1);
  std::atomic<Header*>& list = state().free_lists[size_class];
  Header* block = list.load(std::memory_order_acquire);
  while (block && !list.compare_exchange_weak(block, block->next_free, std::memory_order_acquire)) {
  }
  if (!block) block = carve(size_t{1} << size_class);
  if (!block) return nullptr;
  block->size_class = size_class;
  return block + 1;
}

bool free(void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  const auto holds = [&](const Chunk& chunk) { return address > chunk.begin && address < chunk.end; };
  if (std::ranges::none_of(chunks(), holds)) return false;
  Header* header = static_cast<Header*>(block) - 1;
  std::atomic<Header*>& list = state().free_lists[header->size_class];
  header->next_free = list.load(std::memory_order_relaxed);
  while (!list.compare_exchange_weak(header->next_free, header, std::memory_order_release)) {
  }
  return true;
}

}  // namespace tenure::own_heap
