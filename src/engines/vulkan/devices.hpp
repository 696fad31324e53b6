// Vulkan's devices and what is allocated on them. Use it inside `observe`.
#pragma once

#include <map>

#include "engines/driver_calls.hpp"
#include "engines/vulkan/abi.hpp"
#include "hook/locked_source.hpp"

namespace tenure::engines::vulkan {

struct Gpu {
  std::string space;  // numbered as vkEnumeratePhysicalDevices lists them
  std::string name;
  uint32_t kind = 0;
  MemoryProperties memory{};

  bool has_own_memory() const { return kind != kIntegratedGpu && kind != kSoftwareGpu; }
  // The other heaps are the host's memory, which the driver pins.
  bool owns_heap(uint32_t heap) const;
  uint64_t capacity() const;
};

class Devices final : public hook::DeviceSource {
 public:
  void listed(const void* instance, const void* physical, Gpu gpu);
  void instance_destroyed(const void* instance);
  std::optional<Gpu> gpu_of(const void* physical);
  // Empty unless just one device that has been opened has that name.
  std::string space_named(std::string_view name);

  void opened(const void* device, const void* physical);
  void closed(const void* device);
  // Empty for a device that was not seen being opened.
  std::string space_for(const void* device, uint32_t memory_type, bool is_for_host);

  // Nothing if the space has none.
  std::optional<Budget> budget_of(const std::string& space);
  // Counts the bytes before the driver is asked, so that two threads cannot both take the last room. Returns the
  // budget if that refuses.
  std::optional<Budget> reserve(const std::string& space, uint64_t bytes);
  void cancel(const std::string& space, uint64_t bytes);
  // Its bytes are reserved, unless they are borrowed.
  void allocated(const void* device, const void* memory, const Object& object);
  void freed(const void* device, const void* memory);

  void forget() override;
  void contribute(record::Snapshot& snapshot) override;

 private:
  struct Listing {
    const void* instance;
    Gpu gpu;
  };
  struct Block {
    std::string space;
    uint64_t reserved_bytes;
  };
  using Blocks = std::map<std::pair<const void*, hook::Hidden>, Block>;  // by device and handle

  Blocks::iterator erase(Blocks::iterator block);

  std::map<const void*, Listing> listings_;
  std::map<const void*, Gpu> open_;
  std::map<std::string, Gpu> used_;  // by space: all that were ever opened
  std::map<std::string, uint64_t> live_bytes_;
  Blocks blocks_;
};

}  // namespace tenure::engines::vulkan
