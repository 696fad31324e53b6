#include "engines/vulkan/devices.hpp"

#include "record/devices.hpp"

namespace tenure::engines::vulkan {

bool Gpu::owns_heap(uint32_t heap) const {
  return heap < std::min(memory.heap_count, kMostHeaps) &&
         (!has_own_memory() || memory.heaps[heap].flags & kDeviceLocalHeap);
}

// A card's second heap is the part of its first that the host can reach.
uint64_t Gpu::capacity() const {
  uint64_t bytes = 0;
  for (uint32_t heap = 0; heap < kMostHeaps; ++heap) {
    if (!owns_heap(heap)) continue;
    bytes = has_own_memory() ? std::max(bytes, memory.heaps[heap].bytes) : bytes + memory.heaps[heap].bytes;
  }
  return bytes;
}

void Devices::listed(const void* instance, const void* physical, Gpu gpu) {
  const std::lock_guard lock(mutex_);
  listings_.insert_or_assign(physical, Listing{instance, std::move(gpu)});
}

void Devices::instance_destroyed(const void* instance) {
  const std::lock_guard lock(mutex_);
  std::erase_if(listings_, [&](const auto& entry) { return entry.second.instance == instance; });
}

std::optional<Gpu> Devices::gpu_of(const void* physical) {
  const std::lock_guard lock(mutex_);
  const auto listing = listings_.find(physical);
  return listing == listings_.end() ? std::nullopt : std::optional(listing->second.gpu);
}

std::string Devices::space_named(std::string_view name) {
  const auto has_it = [&](const auto& entry) { return entry.second.name == name; };
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(used_, has_it) == 1 ? std::ranges::find_if(used_, has_it)->first : "";
}

void Devices::opened(const void* device, const void* physical) {
  const std::optional<Gpu> gpu = gpu_of(physical);
  const std::lock_guard lock(mutex_);
  open_.erase(device);
  if (gpu) open_[device] = used_[gpu->space] = *gpu;
}

// Drivers free what is left, though a program should have.
void Devices::closed(const void* device) {
  const std::lock_guard lock(mutex_);
  open_.erase(device);
  for (auto block = blocks_.begin(); block != blocks_.end();)
    block = block->first.first == device ? erase(block) : std::next(block);
}

std::string Devices::space_for(const void* device, uint32_t memory_type, bool is_for_host) {
  const std::lock_guard lock(mutex_);
  const auto known = open_.find(device);
  if (known == open_.end() || memory_type >= kMostTypes) return {};
  const Gpu& gpu = known->second;
  // Where all memory is the host's, only the engine knows what it is for.
  const bool is_pinned = gpu.has_own_memory() ? !gpu.owns_heap(gpu.memory.types[memory_type].heap) : is_for_host;
  return is_pinned ? "pinned" : gpu.space;
}

std::optional<Budget> Devices::budget_of(const std::string& space) {
  const std::optional<uint64_t> limit = limit_of_driver_space(space);
  const std::lock_guard lock(mutex_);
  return limit ? std::optional(Budget{live_bytes_[space], *limit}) : std::nullopt;
}

std::optional<Budget> Devices::reserve(const std::string& space, uint64_t bytes) {
  const std::optional<uint64_t> limit = limit_of_driver_space(space);
  const std::lock_guard lock(mutex_);
  uint64_t& live = live_bytes_[space];
  if (limit && bytes > Budget{live, *limit}.room()) return Budget{live, *limit};
  live += bytes;
  return std::nullopt;
}

void Devices::cancel(const std::string& space, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  live_bytes_[space] -= bytes;
}

void Devices::allocated(const void* device, const void* memory, const Object& object) {
  const std::lock_guard lock(mutex_);
  if (const auto stale = blocks_.find({device, hook::Hidden(memory)}); stale != blocks_.end()) erase(stale);
  made(hook::as_handle(memory), object);
  blocks_[{device, hook::Hidden(memory)}] = {object.space, object.borrowed ? 0 : object.bytes};
}

void Devices::freed(const void* device, const void* memory) {
  const std::lock_guard lock(mutex_);
  if (const auto block = blocks_.find({device, hook::Hidden(memory)}); block != blocks_.end()) erase(block);
}

Devices::Blocks::iterator Devices::erase(Blocks::iterator block) {
  releasing(hook::as_handle(block->first.second.get()));
  live_bytes_[block->second.space] -= block->second.reserved_bytes;
  return blocks_.erase(block);
}

// A device may be closed unseen from now on, and its handle used again.
void Devices::forget() {
  const std::lock_guard lock(mutex_);
  listings_.clear();
  open_.clear();
  used_.clear();
  live_bytes_.clear();
  blocks_.clear();
}

void Devices::contribute(record::Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  for (const auto& [space, gpu] : used_) {
    snapshot.rows.push_back({{.type = record::kDeviceUsed, .space = space}, {.limit_bytes = gpu.capacity()}});
    if (gpu.has_own_memory()) continue;
    const char* kind = gpu.kind == kSoftwareGpu ? record::kSoftwareDevice : record::kIntegratedDevice;
    snapshot.rows.push_back({{.type = kind, .space = space}, {.count = 1}});
  }
}

}  // namespace tenure::engines::vulkan
