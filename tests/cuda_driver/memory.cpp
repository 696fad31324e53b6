// Every kind of allocation, and the rules of virtual memory mapping.
#include <sys/mman.h>

#include <cstring>
#include <span>

#include "cuda_driver/state.hpp"

namespace test_cuda {
namespace {

constexpr size_t kDirtyBytes = size_t{4} << 20;
constexpr size_t kPitchAlignment = 512;

char* map_anonymous(size_t bytes, int protection) {
  void* data = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return data == MAP_FAILED ? nullptr : static_cast<char*>(data);
}

// Addresses that fault on the host.
CUdeviceptr unreadable_range(size_t bytes, size_t alignment) {
  char* mapped = map_anonymous(bytes + alignment, PROT_NONE);
  if (!mapped) return 0;
  const size_t lead = -reinterpret_cast<size_t>(mapped) % alignment;
  if (lead) munmap(mapped, lead);
  munmap(mapped + lead + bytes, alignment - lead);
  return reinterpret_cast<CUdeviceptr>(mapped + lead);
}

uint64_t free_bytes(const Device& device) { return device.total - std::min(device.used, device.total); }

CUresult allocate(CUdeviceptr* address, size_t bytes, Kind kind, int device = current_device()) {
  REQUIRE(address && bytes);
  const auto memory = take(kind == Kind::kPinned ? kHost : device, bytes);
  if (!memory) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = kind == Kind::kPlain ? unreadable_range(bytes, 4096) : reinterpret_cast<CUdeviceptr>(memory->data);
  state().mappings.emplace(*address, Mapping{kind, bytes, device, memory});
  return CUDA_SUCCESS;
}

CUresult allocate_pinned(void** pointer, size_t bytes) {
  CUdeviceptr address = 0;
  const CUresult result = allocate(&address, bytes, Kind::kPinned);
  *pointer = reinterpret_cast<void*>(address);
  return result;
}

// The whole mappings that tile the range; empty if there is a gap or the range cuts one.
std::vector<CUdeviceptr> tiling(CUdeviceptr address, size_t bytes) {
  std::vector<CUdeviceptr> starts;
  CUdeviceptr next = address;
  while (next < address + bytes) {
    const auto found = state().mappings.find(next);
    if (found == state().mappings.end() || found->second.kind != Kind::kMapped) return {};
    starts.push_back(next);
    next += found->second.bytes;
  }
  return next == address + bytes ? starts : std::vector<CUdeviceptr>{};
}

bool unmapped(CUdeviceptr address, size_t bytes) {
  const auto next = state().mappings.lower_bound(address);
  return !mapping_at(address) && (next == state().mappings.end() || next->first >= address + bytes);
}

CUresult check_mappable(const CUmemAllocationProp* properties) {
  REQUIRE(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
          properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && is_device(properties->location.id));
  return state().devices[properties->location.id].can_map ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace

std::shared_ptr<Memory> take(int device, size_t bytes) {
  constexpr size_t kMostPinned = size_t{16} << 30;
  if (bytes > (device == kHost ? kMostPinned - state().pinned : free_bytes(state().devices[device]))) return nullptr;
  ++state().allocations;
  return std::make_shared<Memory>(device, bytes);
}

CUresult allocate_plain(CUdeviceptr* address, size_t bytes, int device) {
  return allocate(address, bytes, Kind::kPlain, device);
}

CUresult release(CUdeviceptr address, Kind kind) {
  const auto found = state().mappings.find(address);
  REQUIRE(found != state().mappings.end());
  REQUIRE(found->second.kind == kind || (kind == Kind::kPlain && found->second.kind == Kind::kManaged));
  if (found->second.kind == Kind::kPlain) munmap(reinterpret_cast<void*>(address), found->second.bytes);
  state().mappings.erase(found);
  return CUDA_SUCCESS;
}

Memory::Memory(int owner, size_t size) : device(owner), bytes(size), data(map_anonymous(size, PROT_READ | PROT_WRITE)) {
  (device == kHost ? state().pinned : state().devices[device].used) += bytes;
  // Enough to catch code that counts on zeros, without making a large device resident.
  if (device == kHost || state().devices[device].used <= 16 * kDirtyBytes) {
    std::memset(data, 0xAB, std::min(bytes, kDirtyBytes));
  }
}

Memory::~Memory() {
  (device == kHost ? state().pinned : state().devices[device].used) -= bytes;
  munmap(data, bytes);
}

const Mapping* mapping_at(CUdeviceptr address) {
  auto found = state().mappings.upper_bound(address);
  if (found == state().mappings.begin()) return nullptr;
  --found;
  return address - found->first < found->second.bytes ? &found->second : nullptr;
}

bool each_piece(CUdeviceptr address, size_t bytes, const std::function<void(char*, size_t)>& visit) {
  while (bytes) {
    const Mapping* mapping = mapping_at(address);
    if (!mapping || !mapping->accessible || !mapping->memory) return false;
    const size_t offset = address - std::prev(state().mappings.upper_bound(address))->first;
    const size_t size = std::min(bytes, mapping->bytes - offset);
    if (size < bytes && mapping->kind != Kind::kMapped) return false;
    if (visit) visit(mapping->memory->data + offset, size);
    address += size;
    bytes -= size;
  }
  return true;
}

bool are_peers(int one, int other) {
  return one != other && state().devices[one].has_peers && state().devices[other].has_peers;
}

// Enabling peer access opens plain allocations. Mapped memory has only the access that was set on it.
bool reaches(int device, CUdeviceptr address, size_t bytes) {
  if (!each_piece(address, bytes)) return false;
  for (CUdeviceptr next = address; next < address + bytes;) {
    const auto& [start, mapping] = *std::prev(state().mappings.upper_bound(next));
    const int owner = mapping.memory->device;
    const bool is_open = mapping.kind == Kind::kMapped
                             ? mapping.peers.contains(device)
                             : mapping.kind != Kind::kPlain || state().devices[device].enabled_peers.contains(owner);
    if (owner != device && !is_open) return false;
    next = start + mapping.bytes;
  }
  return true;
}

void free_memory_of(int device) {
  std::erase_if(state().arrays, [&](const auto& array) { return array.second.context == device; });
  for (auto next = state().mappings.begin(); next != state().mappings.end();) {
    const auto& [address, mapping] = *next++;
    if (mapping.context == device) release(address, mapping.kind);
  }
}

}  // namespace test_cuda

using namespace test_cuda;

// The real one may be allowed during a capture. This one is not.
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  ENTER(kNoCapture);
  *free = free_bytes(state().devices[current_device()]);
  *total = state().devices[current_device()].total;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  ENTER(kInit);
  REQUIRE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL || attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);
  const Mapping* mapping = mapping_at(address);
  if (!mapping) return CUDA_ERROR_INVALID_VALUE;
  if (attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) {
    *static_cast<CUmemoryPool*>(value) = mapping->pool;
    return CUDA_SUCCESS;
  }
  *static_cast<int*>(value) =
      mapping->memory && mapping->memory->device != kHost ? mapping->memory->device : mapping->context;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  ENTER(kNoCapture);
  return allocate(address, bytes, Kind::kPlain);
}

CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height, unsigned element) {
  ENTER(kNoCapture);
  REQUIRE(element == 4 || element == 8 || element == 16);
  *pitch = (width + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
  return allocate(address, *pitch * height, Kind::kPlain);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  ENTER(kNoCapture);
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  return allocate(address, bytes, Kind::kManaged);
}

// The real one may wait for queued work, and may not. This one does not.
CUresult cuMemFree(CUdeviceptr address) {
  ENTER(kNoCapture);
  return address ? release(address, Kind::kPlain) : CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** pointer, size_t bytes) {
  ENTER(kNoCapture);
  return allocate_pinned(pointer, bytes);
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned) {
  ENTER(kNoCapture);
  return allocate_pinned(pointer, bytes);
}

CUresult cuMemFreeHost(void* pointer) {
  ENTER(kNoCapture);
  return release(reinterpret_cast<CUdeviceptr>(pointer), Kind::kPinned);
}

CUresult cuMemHostRegister(void* pointer, size_t bytes, unsigned) {
  ENTER(kNoCapture);
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  REQUIRE(address && bytes && unmapped(address, bytes));
  state().mappings.emplace(address, Mapping{Kind::kRegistered, bytes, current_device()});
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void* pointer) {
  ENTER(kNoCapture);
  return release(reinterpret_cast<CUdeviceptr>(pointer), Kind::kRegistered);
}

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  ENTER(kInit);
  *bytes = kGranularity;
  return check_mappable(properties);
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  ENTER(kInit);
  REQUIRE(bytes && bytes % kGranularity == 0 && (alignment & (alignment - 1)) == 0 && flags == 0);
  *address = unreadable_range(bytes, std::max(alignment, kGranularity));
  if (!*address) return CUDA_ERROR_OUT_OF_MEMORY;
  state().reservations[*address] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  ENTER(kInit);
  const auto found = state().reservations.find(address);
  REQUIRE(found != state().reservations.end() && found->second == bytes && unmapped(address, bytes));
  munmap(reinterpret_cast<void*>(address), bytes);
  state().reservations.erase(found);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  ENTER(kInit);
  if (const CUresult result = check_mappable(properties)) return result;
  if (const CUresult lost = state().devices[properties->location.id].lost) return lost;
  REQUIRE(bytes && bytes % kGranularity == 0 && flags == 0);
  const auto memory = take(properties->location.id, bytes);
  if (!memory) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = ++state().last_id;
  state().handles[*handle] = memory;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  ENTER(kInit);
  REQUIRE(state().handles.erase(handle) == 1);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  ENTER(kInit);
  const auto memory = state().handles.find(handle);
  REQUIRE(memory != state().handles.end() && bytes == memory->second->bytes && offset == 0 && flags == 0);
  auto reservation = state().reservations.upper_bound(address);
  REQUIRE(reservation != state().reservations.begin());
  --reservation;
  REQUIRE(address % kGranularity == 0 && address + bytes <= reservation->first + reservation->second);
  REQUIRE(unmapped(address, bytes));
  state().mappings.emplace(address, Mapping{Kind::kMapped, bytes, kHost, memory->second, /*accessible=*/false});
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* access, size_t count) {
  ENTER(kInit);
  const auto starts = tiling(address, bytes);
  REQUIRE(!starts.empty() && count > 0 && access->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  for (const CUdeviceptr start : starts) {
    Mapping& mapping = state().mappings.at(start);
    for (const auto& [location, flags] : std::span(access, count)) {
      const bool is_open = flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
      if (location.id == mapping.memory->device) {
        mapping.accessible = is_open;
      } else if (!is_device(location.id) || !are_peers(location.id, mapping.memory->device)) {
        return violation(CUDA_ERROR_INVALID_DEVICE);
      } else if (is_open) {
        mapping.peers.insert(location.id);
      } else {
        mapping.peers.erase(location.id);
      }
    }
  }
  return CUDA_SUCCESS;
}

// It does not wait for queued work.
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  ENTER(kInit);
  const auto starts = tiling(address, bytes);
  REQUIRE(!starts.empty());
  for (const CUdeviceptr start : starts) state().mappings.erase(start);
  return CUDA_SUCCESS;
}
