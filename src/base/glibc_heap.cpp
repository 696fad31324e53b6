#include "base/glibc_heap.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/cpu.hpp"
#include "base/guest_thread.hpp"
#include "base/system.hpp"

namespace tenure::glibc_heap {
namespace {

// The start of a chunk. The program's block begins at `first_word`.
struct Chunk {
  uint64_t previous_size;  // if that one is free
  uint64_t size_and_flags;
  uint64_t first_word;

  uint64_t size() const { return size_and_flags & ~uint64_t{7}; }
  bool previous_is_in_use() const { return size_and_flags & 1; }
  bool is_mapped() const { return size_and_flags & 2; }
};

constexpr uint64_t kAlignment = 16;
constexpr uint64_t kSmallest = 32;
constexpr uint64_t kLargestCached = 1040;
// A heap begins with its own description, and perhaps its arena's, whose sizes change between versions.
constexpr uint64_t kLongestPreamble = 2560;

std::optional<Chunk> chunk_at(uintptr_t address) {
  Chunk chunk{};
  return system::read_memory(address, &chunk, sizeof chunk) == sizeof chunk ? std::optional(chunk) : std::nullopt;
}

// A small free chunk in a thread's cache or a fast bin looks as if in use, but for its link to the next, which is
// scrambled with its own address. This is that link.
uintptr_t next_cached(uintptr_t address, const Chunk& chunk) { return chunk.first_word ^ (address + kAlignment) >> 12; }

// A copy of part of the heap. It grows where chunks lie close together.
class Window {
 public:
  // Whether it had to be read anew.
  bool move_to(uintptr_t address) {
    if (address >= begin_ && address + sizeof(Chunk) <= begin_ + length_) return false;
    wanted_ = address - begin_ < 2 * wanted_ ? std::min(2 * wanted_, kLargest) : kLeast;
    begin_ = address;
    length_ = system::read_memory(address, bytes_.get(), wanted_);
    return true;
  }

  // All zero where the heap has ended.
  Chunk at(uintptr_t address) const {
    Chunk chunk{};
    if (address + sizeof chunk <= begin_ + length_) std::memcpy(&chunk, &bytes_[address - begin_], sizeof chunk);
    return chunk;
  }

  void forget() { length_ = 0; }

 private:
  static constexpr size_t kLeast = 1024;
  static constexpr size_t kLargest = (64 << 10) - 64;

  std::unique_ptr<char[]> bytes_ = std::make_unique_for_overwrite<char[]>(kLargest);
  uintptr_t begin_ = 0;
  size_t length_ = 0;
  size_t wanted_ = kLeast;
};

// A thread's heap stays readable when it shrinks. Its description has its size, after two pointers.
bool is_end_of_threads_heap(uintptr_t first, uintptr_t address) {
  const uintptr_t heap = first / kHeapSize * kHeapSize;
  return first - heap < kLongestPreamble && address - heap == chunk_at(heap).value_or(Chunk{}).first_word;
}

// The heap may have grown since its end was read, and then the chain goes on.
bool has_grown_to(uintptr_t address) {
  const Chunk chunk = chunk_at(address).value_or(Chunk{});
  return chunk.size() >= kSmallest && chunk.size() % kAlignment == 0 && chunk.size() < kHeapSize && !chunk.is_mapped();
}

struct Progress {
  uintptr_t address;
  uint64_t in_use = 0;
  uint64_t previous = 0;  // the last chunk's size, which counts once the next says that it is in use
};

// Goes from chunk to chunk. Only the true chain ends where a page does.
std::optional<uint64_t> walk(Window& window, uintptr_t first, uintptr_t end, const std::function<bool()>& is_cancelled,
                             const BlockVisitor& visit) {
  constexpr uint64_t kMostGrowth = 1 << 30;
  int retries = 16;
  Progress now{first};
  Progress checkpoints[2] = {now, now};
  const auto count_previous = [&] {
    now.in_use += now.previous;
    if (visit && now.previous) visit(now.address - now.previous + kAlignment, now.previous - kAlignment);
  };
  for (;;) {
    if (window.move_to(now.address)) {
      give_way();
      if (is_cancelled()) return std::nullopt;
      checkpoints[0] = checkpoints[1];
      checkpoints[1] = now;
    }
    const Chunk chunk = window.at(now.address);
    const uintptr_t next = now.address + chunk.size();
    const bool at_page_end = -now.address % cpu::kSmallestPage <= 2 * kSmallest;
    // The heap has shrunk, or is closed with a fence.
    if (chunk.size() < kSmallest && at_page_end && now.address + kMostGrowth > end && now.address != first &&
        (end - now.address <= 2 * kSmallest || !chunk_at(now.address + 2 * kSmallest) ||
         is_end_of_threads_heap(first, now.address))) {
      // What was left before a fence is handed out like any other free chunk.
      const bool is_fence = chunk.size() == kAlignment && -now.address % cpu::kSmallestPage == kSmallest;
      if (is_fence && chunk.previous_is_in_use()) count_previous();
      return now.in_use;
    }
    const bool is_last = next >= end && next - end < kMostGrowth &&
                         (next % cpu::kSmallestPage == 0 || (now.address != first && has_grown_to(next)));
    if (chunk.size() < kSmallest || chunk.size() % kAlignment || chunk.is_mapped() || next < now.address ||
        (next >= end && !is_last)) {
      // A wrong start fails at once. Later, the program has merged chunks under us.
      if (checkpoints[0].address == first && now.address - first < kLongestPreamble) return std::nullopt;
      if (retries-- == 0) return std::nullopt;
      now = checkpoints[1] = checkpoints[0];
      if (visit) visit(now.address - now.previous + kAlignment, 0);
      window.forget();
      continue;
    }
    if (chunk.previous_is_in_use()) count_previous();
    // The last one is what malloc has not handed out yet.
    if (is_last) return now.in_use;
    const uintptr_t link = next_cached(now.address, chunk);
    const bool is_cached =
        chunk.size() <= kLargestCached && link % kAlignment == 0 && (link == 0 || (link >= first && link < end));
    now.previous = is_cached ? 0 : chunk.size();
    now.address = next;
  }
}

std::optional<uint64_t> find_start_and_walk(uintptr_t begin, uintptr_t end, const std::function<bool()>& is_cancelled,
                                            const BlockVisitor& visit) {
  Window preamble;
  Window window;
  for (uintptr_t first = begin; first < std::min(end, begin + kLongestPreamble); first += kAlignment) {
    preamble.move_to(first);
    const Chunk chunk = preamble.at(first);
    if (chunk.previous_size != 0 || !chunk.previous_is_in_use() || chunk.size() < kSmallest) continue;
    if (const auto bytes = walk(window, first, end, is_cancelled, visit)) return *bytes + (first - begin);
    if (visit) visit(begin, 0);
  }
  return std::nullopt;
}

}  // namespace

bool starts_at(uintptr_t address) {
  struct {
    uintptr_t arena, previous;
    uint64_t size, accessible_size;
  } heap{};
  return address % kHeapSize == 0 && system::read_memory(address, &heap, sizeof heap) == sizeof heap &&
         heap.arena % kHeapSize < kLongestPreamble && heap.arena >= kHeapSize && heap.previous % kHeapSize == 0 &&
         heap.size > 0 && heap.size <= heap.accessible_size && heap.accessible_size <= kHeapSize;
}

std::optional<uint64_t> bytes_in_use(uintptr_t begin, uintptr_t end, const std::function<bool()>& is_cancelled) {
  return find_start_and_walk(begin, end, is_cancelled, {});
}

bool for_each_block(uintptr_t begin, uintptr_t end, const std::function<bool()>& is_cancelled,
                    const BlockVisitor& visit) {
  return find_start_and_walk(begin, end, is_cancelled, visit).has_value();
}

uintptr_t end_of_separate_blocks(uintptr_t begin, uintptr_t end, const BlockVisitor& visit) {
  while (begin < end) {
    const Chunk chunk = chunk_at(begin).value_or(Chunk{});
    if (chunk.previous_size != 0 || chunk.size_and_flags % cpu::kSmallestPage != 2 || chunk.size() == 0) break;
    const uint64_t size = std::min(chunk.size(), end - begin);
    if (visit) visit(begin + kAlignment, size - kAlignment);
    begin += size;
  }
  return begin;
}

bool is_surely_free(const void* block) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(block) - kAlignment;
  const Chunk chunk = chunk_at(address).value_or(Chunk{});
  if (address % kAlignment || chunk.size() < kSmallest || chunk.is_mapped()) return false;

  // A fast bin links chunks, and a thread's cache their blocks.
  const uintptr_t link = next_cached(address, chunk);
  const auto has_same_size = [&](uintptr_t other) { return chunk_at(other).value_or(Chunk{}).size() == chunk.size(); };
  if (chunk.size() <= kLargestCached && link % kAlignment == 0 &&
      (link == 0 || has_same_size(link) || has_same_size(link - kAlignment))) {
    return true;
  }

  // Any other free chunk, which may have joined the one before it, has its size at both ends.
  const uintptr_t next_address = address + chunk.size();
  const std::optional<Chunk> next = chunk_at(next_address);
  return next && !next->previous_is_in_use() && next->previous_size >= chunk.size() &&
         chunk_at(next_address - next->previous_size).value_or(Chunk{}).size() == next->previous_size;
}

}  // namespace tenure::glibc_heap
