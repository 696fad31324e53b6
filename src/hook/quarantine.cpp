#include "hook/quarantine.hpp"

#include <cstdlib>

#include "hook/attempt.hpp"

namespace tenure::hook {

size_t Quarantine::cost_of(size_t bytes) const {
  constexpr size_t kMallocOverhead = 16;
  constexpr size_t kTreeLinks = 4 * sizeof(void*);
  constexpr size_t kGuessedBytes = 4096;
  const size_t node = kTreeLinks + sizeof(decltype(entries_)::value_type);
  return (size_of_ ? bytes : kGuessedBytes) + node + 2 * kMallocOverhead;
}

void Quarantine::add(void* block, const Release& release) noexcept {
  // One huge block must not push out all the others.
  constexpr size_t kLargestBlock = kMostBytes / 4;
  const auto address = reinterpret_cast<uintptr_t>(block);
  const size_t bytes = size_of_ ? size_of_(block) : 1;
  if (bytes > kLargestBlock) return std::free(block);
  while (cost_ + cost_of(bytes) > kMostBytes) free_oldest();
  Entry* entry = nullptr;
  if (!attempt([&] { entry = &entries_.emplace(address, Entry{release, bytes}).first->second; }))
    return std::free(block);
  (newest_ ? newest_->next : oldest_) = address;
  newest_ = entry;
  cost_ += cost_of(bytes);
}

void Quarantine::free_oldest() {
  const auto oldest = entries_.extract(oldest_);
  std::free(reinterpret_cast<void*>(oldest_));
  cost_ -= cost_of(oldest.mapped().bytes);
  oldest_ = oldest.mapped().next;
  if (!oldest_) newest_ = nullptr;
}

const Release* Quarantine::find(const void* address) const {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  const auto after = entries_.upper_bound(wanted);
  if (after == entries_.begin()) return nullptr;
  const auto& [block, entry] = *std::prev(after);
  return wanted - block < entry.bytes ? &entry.release : nullptr;
}

}  // namespace tenure::hook
