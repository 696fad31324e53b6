#include "engines/cuda/allocations.hpp"

namespace tenure::engines::cuda {

void Allocations::add(Pointer address, const Object& object, const void* context, int device) {
  made(reinterpret_cast<const void*>(address), object);
  const std::lock_guard lock(mutex_);
  if (context) plain_[address] = {context, device};
}

void Allocations::remove(Pointer address) {
  releasing(reinterpret_cast<const void*>(address));
  const std::lock_guard lock(mutex_);
  plain_.erase(address);
}

void Allocations::context_destroyed(const void* context) {
  const std::lock_guard lock(mutex_);
  std::erase_if(plain_, [&](const auto& entry) {
    if (entry.second.context == context) releasing(reinterpret_cast<const void*>(entry.first));
    return entry.second.context == context;
  });
}

std::vector<Pointer> Allocations::in_contexts_of(int device) {
  std::vector<Pointer> addresses;
  const std::lock_guard lock(mutex_);
  for (const auto& [address, plain] : plain_) {
    if (plain.device == device) addresses.push_back(address);
  }
  return addresses;
}

void Allocations::created(Allocation handle, const Object& object) {
  auto physical = std::make_shared<Physical>();
  made(physical.get(), object);
  const std::lock_guard lock(mutex_);
  handles_[handle] = std::move(physical);
}

void Allocations::retained(Allocation handle, Pointer address) {
  const std::lock_guard lock(mutex_);
  const auto after = mappings_.upper_bound(address);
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
  mappings_[address] = entry == handles_.end() ? std::make_shared<Physical>() : entry->second;
}

void Allocations::unmapped(Pointer address, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const Pointer end = address + bytes < address ? ~Pointer{0} : address + bytes;
  mappings_.erase(mappings_.lower_bound(address), mappings_.lower_bound(end));
}

bool Allocations::wants_usage(const std::string& space) {
  const std::lock_guard lock(mutex_);
  Clock::time_point& asked = usage_[space].asked;
  if (asked != Clock::time_point() && Clock::now() - asked < std::chrono::seconds(1)) return false;
  asked = Clock::now();
  return true;
}

void Allocations::set_usage(const std::string& space, uint64_t used, uint64_t total) {
  uint64_t counted = 0;
  for (const record::Party& holder : hook::ledger().largest(space, SIZE_MAX)) counted += holder.bytes;
  const std::lock_guard lock(mutex_);
  usage_[space].reading = {.bytes = used, .used_bytes = counted, .limit_bytes = total};
}

void Allocations::forget() {
  const std::lock_guard lock(mutex_);
  plain_.clear();
  handles_.clear();
  mappings_.clear();
  usage_.clear();
}

void Allocations::contribute(record::Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  for (const auto& [space, usage] : usage_) {
    snapshot.rows.push_back({{.type = record::kDeviceUsed, .space = space}, usage.reading});
  }
}

}  // namespace tenure::engines::cuda
