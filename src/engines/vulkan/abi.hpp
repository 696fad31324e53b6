// What the hooks assume of Vulkan. A test checks it against vulkan_core.h.
#pragma once

#include <cstdint>

namespace tenure::engines::vulkan {

using Result = int32_t;

inline constexpr Result kOutOfHostMemory = -1;
inline constexpr Result kOutOfDeviceMemory = -2;
inline constexpr Result kInitializationFailed = -3;
inline constexpr Result kTooManyObjects = -10;

inline constexpr uint32_t kIntegratedGpu = 1;
inline constexpr uint32_t kSoftwareGpu = 4;
inline constexpr uint32_t kDeviceLocalHeap = 1;

// The start of each struct that can be extended.
struct Link {
  uint32_t type;
  Link* next;
};

// These extend an allocation whose memory is someone else's.
inline constexpr uint32_t kImportOfDescriptor = 1000074000;
inline constexpr uint32_t kImportOfHostPointer = 1000178000;
inline constexpr uint32_t kHeapBudgets = 1000237000;

struct AllocateInfo {
  Link link;
  uint64_t bytes;
  uint32_t memory_type;
};

struct DeviceProperties {
  uint32_t versions_and_ids[4];
  uint32_t kind;
  char name[256];
  alignas(8) char rest[544];
};

inline constexpr uint32_t kMostTypes = 32;
inline constexpr uint32_t kMostHeaps = 16;

struct MemoryProperties {
  struct Type {
    uint32_t flags, heap;
  };
  struct Heap {
    uint64_t bytes;
    uint32_t flags;
  };

  uint32_t type_count;
  Type types[kMostTypes];
  uint32_t heap_count;
  Heap heaps[kMostHeaps];
};

struct ExtendedMemoryProperties {
  Link link;
  MemoryProperties memory;
};

struct HeapBudgets {
  Link link;
  uint64_t budgets[kMostHeaps];
  uint64_t usage[kMostHeaps];
};

}  // namespace tenure::engines::vulkan
