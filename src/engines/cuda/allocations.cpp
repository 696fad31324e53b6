#include "engines/cuda/allocations.hpp"

#include "engines/cuda/descriptor.hpp"
#include "tenure/core.h"

namespace tenure::engines::cuda {
namespace {

using hook::Hidden;

constinit std::atomic<uint64_t> given_back[TENURE_MAX_DEVICES];

bool is_counted(int device) { return device >= 0 && device < TENURE_MAX_DEVICES; }

void give_back(int device, uint64_t bytes) {
  if (is_counted(device)) given_back[device] += bytes;
}

// True at most once a second.
bool is_due(Clock::time_point& asked) {
  if (asked != Clock::time_point() && Clock::now() - asked < std::chrono::seconds(1)) return false;
  asked = Clock::now();
  return true;
}

}  // namespace

uint64_t bytes_given_back(int device) { return is_counted(device) ? given_back[device].load() : 0; }

Allocations::Physical::~Physical() {
  releasing(Hidden(this).as_key());
  if (device) give_back(*device, bytes);
}

Allocations::Blocks::iterator Allocations::erase(Blocks::iterator block) {
  const auto& [key, gone] = *block;
  releasing(key.get());
  if (const auto pool = pools_.find(gone.pool); pool != pools_.end()) {
    pool->second.used -= std::min(pool->second.used, gone.bytes);
  } else if (gone.is_on_device) {
    give_back(gone.device, gone.bytes);
  }
  return blocks_.erase(block);
}

void Allocations::add(const void* key, const Object& object, const Block& block) {
  const std::lock_guard lock(mutex_);
  if (const auto stale = blocks_.find(Hidden(key)); stale != blocks_.end()) erase(stale);
  made(key, object);
  blocks_[Hidden(key)] = block;
  if (block.pool) pools_.try_emplace(block.pool, Pool{block.device, object.stack}).first->second.used += block.bytes;
}

void Allocations::remove(const void* key) {
  const std::lock_guard lock(mutex_);
  if (const auto block = blocks_.find(Hidden(key)); block != blocks_.end()) erase(block);
}

void Allocations::context_destroyed(const void* context) {
  const std::lock_guard lock(mutex_);
  for (auto block = blocks_.begin(); context && block != blocks_.end();)
    block = block->second.context == context ? erase(block) : std::next(block);
}

// An array has no address to ask about. It went if its context has no block left.
void Allocations::primary_context_ended(Driver driver, int device) {
  std::vector<std::pair<const void*, const void*>> candidates;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, block] : blocks_) {
      if (block.context && block.device == device) candidates.emplace_back(key.get(), block.context);
    }
  }
  std::vector<const void*> living;
  for (const auto& [key, context] : candidates) {
    int owner = 0;
    if (driver.ask<kGetAttribute>(&owner, kDeviceOrdinalAttribute, Pointer(hook::address_of(key))))
      living.push_back(context);
  }
  std::ranges::sort(living);
  for (const auto& [key, context] : candidates) {
    if (!std::ranges::binary_search(living, context)) remove(key);
  }
}

std::optional<int> Allocations::device_at(Pointer address) {
  const std::lock_guard lock(mutex_);
  if (const auto after = blocks_.upper_bound(Hidden(address)); after != blocks_.begin()) {
    const auto& [key, block] = *std::prev(after);
    if (block.is_on_device && address - Pointer(key.get()) < block.bytes) return block.device;
  }
  const auto after = mappings_.upper_bound(Hidden(address));
  if (after == mappings_.begin()) return std::nullopt;
  const auto& [start, physical] = *std::prev(after);
  return address - Pointer(start.get()) < physical->bytes ? physical->device : std::nullopt;
}

void Allocations::created(Allocation handle, const Object& object, std::optional<int> device) {
  auto physical = std::make_shared<Physical>();
  physical->device = device;
  physical->bytes = object.bytes;
  made(Hidden(physical.get()).as_key(), object);
  const std::lock_guard lock(mutex_);
  handles_[handle] = std::move(physical);
}

void Allocations::retained(Allocation handle, Pointer address) {
  const std::lock_guard lock(mutex_);
  const auto after = mappings_.upper_bound(Hidden(address));
  if (after == mappings_.begin()) return;
  ++(handles_[handle] = std::prev(after)->second)->references;
}

void Allocations::released(Allocation handle) {
  const std::lock_guard lock(mutex_);
  const auto entry = handles_.find(handle);
  if (entry != handles_.end() && --entry->second->references <= 0) handles_.erase(entry);
}

void Allocations::mapped(Pointer address, Allocation handle) {
  const std::lock_guard lock(mutex_);
  const auto entry = handles_.find(handle);
  // Imported memory is not this process's, but its range must not pass for its neighbour's.
  mappings_[Hidden(address)] = entry == handles_.end() ? std::make_shared<Physical>() : entry->second;
}

void Allocations::unmapped(Pointer address, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (address >= Hidden::kBit) return;
  const Pointer end = address + std::min<uint64_t>(bytes, Hidden::kBit - 1 - address);
  mappings_.erase(mappings_.lower_bound(Hidden(address)), mappings_.lower_bound(Hidden(end)));
}

void Allocations::measure_device(Driver driver, int device) {
  if (const std::lock_guard lock(mutex_); !is_due(usage_[device].asked)) return;
  size_t free = 0;
  size_t total = 0;
  // Only the current context's device tells its use, and mapped memory needs no context.
  if (driver.current_device() != device || !driver.ask_relaxed<kGetUsage>(&free, &total)) {
    if (!driver.ask<kGetTotal>(&total, device)) return;
    const std::lock_guard lock(mutex_);
    usage_[device].reading.limit_bytes = total;
    return;
  }
  uint64_t counted = 0;
  for (const record::Party& holder : hook::ledger().largest(device_space(device), SIZE_MAX)) counted += holder.bytes;
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, pool] : pools_) counted += pool.device == device ? pool.idle() : 0;
  usage_[device].reading = {.bytes = total - free, .used_bytes = counted, .limit_bytes = total};
}

void Allocations::measure_pool(Driver driver, void* pool, bool has_changed) {
  {
    const std::lock_guard lock(mutex_);
    const auto known = pools_.find(pool);
    if (known == pools_.end()) return;
    if (!is_due(known->second.asked) && !has_changed && known->second.used <= known->second.reserved) return;
  }
  uint64_t reserved = 0;
  uint64_t threshold = 0;
  if (!driver.ask_relaxed<kGetPoolAttribute>(pool, kPoolReservedAttribute, &reserved) ||
      !driver.ask_relaxed<kGetPoolAttribute>(pool, kPoolThresholdAttribute, &threshold)) {
    return;
  }
  const std::lock_guard lock(mutex_);
  if (const auto known = pools_.find(pool); known != pools_.end()) {
    known->second.reserved = reserved;
    known->second.threshold = threshold;
  }
}

// Its blocks live on until they are freed, and the next pool may get its handle.
void Allocations::pool_destroyed(void* pool) {
  const std::lock_guard lock(mutex_);
  if (!pools_.erase(pool)) return;
  for (auto& [key, block] : blocks_) {
    if (block.pool == pool) block.pool = nullptr;
  }
}

void Allocations::forget() {
  const std::lock_guard lock(mutex_);
  blocks_.clear();
  pools_.clear();
  handles_.clear();
  mappings_.clear();
  usage_.clear();
}

void Allocations::contribute(record::Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  for (const auto& [device, usage] : usage_) {
    snapshot.rows.push_back({{.type = record::kDeviceUsed, .space = device_space(device)}, usage.reading});
  }
  for (const auto& [handle, pool] : pools_) {
    if (pool.used + pool.idle() == 0) continue;
    snapshot.rows.push_back({{.subject = record::Subject::kCache,
                              .type = kPool.name,
                              .space = device_space(pool.device),
                              .stack = pool.stack,
                              .containment = kPool.containment()},
                             {.count = 1, .bytes = pool.used + pool.idle(), .used_bytes = pool.used}});
  }
}

}  // namespace tenure::engines::cuda
