#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "engines/cuda/allocations.hpp"
#include "engines/cuda/budget.hpp"
#include "engines/cuda/descriptor.hpp"

namespace tenure::engines::cuda {

std::span<const hook::Entry> entries();

namespace {

constexpr char kGetDevice[] = "cuCtxGetDevice";
constexpr char kGetContext[] = "cuCtxGetCurrent";
constexpr char kGetUsage[] = "cuMemGetInfo_v2";
constexpr char kGetPrimaryState[] = "cuDevicePrimaryCtxGetState";
constexpr char kGetAttribute[] = "cuPointerGetAttribute";

// Asks the driver that `neighbour` belongs to.
template <const char* kSymbol, class Function, class... Arguments>
bool ask(Function* neighbour, Arguments... arguments) {
  static constinit hook::Originals originals{kSymbol};
  void* function = originals.for_caller(reinterpret_cast<const void*>(neighbour));
  return function && reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...) == 0;
}

std::string device_space(int device) { return strf("cuda:{}", device); }

void refused(const Type& call, uint64_t bytes, const std::string& space) {
  hook::report_incident({.kind = record::kOutOfMemory,
                         .type = call.name,
                         .space = space,
                         .detail = "The driver refused. These held most at that moment.",
                         .bytes = bytes,
                         .stack = here(),
                         .parties = hook::ledger().largest(space, 8)});
}

enum class Kind { kDevice, kPinned, kStreamOrdered };

template <class Function, class Address>
Result allocated(Function* original, Result result, const Type& call, Kind kind, const Address* address,
                 uint64_t bytes) {
  if (result != 0 && result != backend::cuda::kOutOfMemory) return result;
  observe([&] {
    const auto pointer = result == 0 ? Pointer(*address) : 0;
    int device = 0;
    // A stream or pool may belong to another device than the current one.
    if (kind != Kind::kStreamOrdered || !pointer ||
        !ask<kGetAttribute>(original, &device, kDeviceOrdinalAttribute, pointer)) {
      ask<kGetDevice>(original, &device);
    }
    const std::string space = kind == Kind::kPinned ? "pinned" : device_space(device);
    if (result != 0) return refused(call, bytes, space);
    if (!pointer) return;
    void* context = nullptr;
    if (kind != Kind::kStreamOrdered) ask<kGetContext>(original, &context);
    Allocations& allocations = source<Allocations>();
    allocations.add(pointer, {&call, here(), bytes, space}, context, device);
    // Only here: a call that may allocate synchronously is not inside a stream capture.
    size_t free = 0;
    size_t total = 0;
    if (kind == Kind::kDevice && allocations.wants_usage(space) && ask<kGetUsage>(original, &free, &total)) {
      allocations.set_usage(space, total - free, total);
    }
  });
  return result;
}

template <class Function>
bool reserve(Reservation& room, Function* original, const Type& call, Kind kind, uint64_t bytes,
             std::optional<int> device = {}) {
  if (!limits_devices()) return true;
  observe([&] {
    if (!device) ask<kGetDevice>(original, &device.emplace());
    room.make(call, kind == Kind::kPinned ? "pinned" : device_space(*device), bytes);
  });
  return !room.was_refused();
}

template <class Address, class... Rest>
Result allocate(const Type& call, Kind kind, Result (*original)(Address*, size_t, Rest...), Address* out, size_t bytes,
                Rest... rest) {
  Reservation room;
  if (!reserve(room, original, call, kind, bytes)) return backend::cuda::kOutOfMemory;
  return allocated(original, original(out, bytes, rest...), call, kind, out, bytes);
}

Result plain(Result (*original)(Pointer*, size_t), Pointer* out, size_t bytes) {
  return allocate(kAlloc, Kind::kDevice, original, out, bytes);
}

Result pitched(Result (*original)(Pointer*, size_t*, size_t, size_t, unsigned), Pointer* out, size_t* pitch,
               size_t width, size_t height, unsigned element) {
  const uint64_t padded = (width + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
  Reservation room;
  if (!reserve(room, original, kAllocPitch, Kind::kDevice, padded * height)) return backend::cuda::kOutOfMemory;
  const Result result = original(out, pitch, width, height, element);
  return allocated(original, result, kAllocPitch, Kind::kDevice, out, (result == 0 ? *pitch : width) * height);
}

Result managed(Result (*original)(Pointer*, size_t, unsigned), Pointer* out, size_t bytes, unsigned flags) {
  return allocate(kAllocManaged, Kind::kDevice, original, out, bytes, flags);
}

Result async(Result (*original)(Pointer*, size_t, void*), Pointer* out, size_t bytes, void* stream) {
  return allocate(kAllocAsync, Kind::kStreamOrdered, original, out, bytes, stream);
}

Result from_pool(Result (*original)(Pointer*, size_t, void*, void*), Pointer* out, size_t bytes, void* pool,
                 void* stream) {
  return allocate(kAllocFromPool, Kind::kStreamOrdered, original, out, bytes, pool, stream);
}

Result pinned(Result (*original)(void**, size_t), void** out, size_t bytes) {
  return allocate(kAllocHost, Kind::kPinned, original, out, bytes);
}

Result pinned_with_flags(Result (*original)(void**, size_t, unsigned), void** out, size_t bytes, unsigned flags) {
  return allocate(kHostAlloc, Kind::kPinned, original, out, bytes, flags);
}

template <class Address, class... Rest>
Result free_block(Result (*original)(Address, Rest...), Address address, Rest... rest) {
  observe([&] { source<Allocations>().remove(Pointer(address)); });
  return original(address, rest...);
}

Result free_plain(Result (*original)(Pointer), Pointer address) { return free_block(original, address); }
Result free_pinned(Result (*original)(void*), void* address) { return free_block(original, address); }
Result free_async(Result (*original)(Pointer, void*), Pointer address, void* stream) {
  return free_block(original, address, stream);
}

Result create(Result (*original)(Allocation*, size_t, const AllocationProperties*, uint64_t), Allocation* out,
              size_t bytes, const AllocationProperties* properties, uint64_t flags) {
  const Kind kind = properties && properties->location.type == kDeviceLocation ? Kind::kDevice : Kind::kPinned;
  Reservation room;
  if (properties && !reserve(room, original, kCreate, kind, bytes, properties->location.id))
    return backend::cuda::kOutOfMemory;
  const Result result = original(out, bytes, properties, flags);
  if (result != 0 && result != backend::cuda::kOutOfMemory) return result;
  observe([&] {
    const auto [type, device] = properties->location;
    const std::string space = type == kDeviceLocation ? device_space(device) : "pinned";
    if (result != 0) return refused(kCreate, bytes, space);
    source<Allocations>().created(*out, {&kCreate, here(), bytes, space});
  });
  return result;
}

Result retain(Result (*original)(Allocation*, Pointer), Allocation* out, Pointer address) {
  const Result result = original(out, address);
  if (result == 0) observe([&] { source<Allocations>().retained(*out, address); });
  return result;
}

Result release(Result (*original)(Allocation), Allocation handle) {
  observe([&] { source<Allocations>().released(handle); });
  return original(handle);
}

Result map(Result (*original)(Pointer, size_t, size_t, Allocation, uint64_t), Pointer address, size_t bytes,
           size_t offset, Allocation handle, uint64_t flags) {
  const Result result = original(address, bytes, offset, handle, flags);
  if (result == 0) observe([&] { source<Allocations>().mapped(address, handle); });
  return result;
}

Result unmap(Result (*original)(Pointer, size_t), Pointer address, size_t bytes) {
  observe([&] { source<Allocations>().unmapped(address, bytes); });
  return original(address, bytes);
}

Result destroy_context(Result (*original)(void*), void* context) {
  observe([&] { source<Allocations>().context_destroyed(context); });
  return original(context);
}

// A reset or the last release frees the primary context's memory. The device may have other contexts, so the driver is
// asked which addresses are gone.
Result end_primary_context(Result (*original)(int), int device) {
  const Result result = original(device);
  if (result != 0) return result;
  observe([&] {
    unsigned flags = 0;
    int active = 0;
    if (ask<kGetPrimaryState>(original, device, &flags, &active) && active) return;
    for (const Pointer address : source<Allocations>().in_contexts_of(device)) {
      int owner = 0;
      if (!ask<kGetAttribute>(original, &owner, kDeviceOrdinalAttribute, address))
        source<Allocations>().remove(address);
    }
  });
  return result;
}

// cuGetProcAddress takes a base name; the version and flags choose which symbol is meant.
void wrap_procedure(std::string name, void** function, int version, uint64_t flags) {
  struct Revision {
    std::string_view name;
    int since;
  };
  constexpr Revision kSecondVersions[] = {{"cuMemAlloc", 3020},
                                          {"cuMemAllocPitch", 3020},
                                          {"cuMemFree", 3020},
                                          {"cuMemAllocHost", 3020},
                                          {"cuCtxDestroy", 4000},
                                          {"cuDevicePrimaryCtxReset", 11000},
                                          {"cuDevicePrimaryCtxRelease", 11000},
                                          {"cuGetProcAddress", 12000}};
  const auto* revision = std::ranges::find(kSecondVersions, name, &Revision::name);
  if (revision != std::end(kSecondVersions) && version >= revision->since) name += "_v2";
  if (name.ends_with("Async") && flags & kPerThreadStreamFlag) name += "_ptsz";
  for (const hook::Entry& entry : entries()) {
    if (name != entry.symbol) continue;
    if (version > kNewestKnownVersion)
      return notice("This program asks for CUDA calls newer than 13, which are not watched.");
    *function = entry.wrap(*function);
  }
}

Result get_procedure(Result (*original)(const char*, void**, int, uint64_t), const char* name, void** function,
                     int version, uint64_t flags) {
  const Result result = original(name, function, version, flags);
  if (result == 0 && *function) observe([&] { wrap_procedure(name, function, version, flags); });
  return result;
}

Result get_procedure_with_status(Result (*original)(const char*, void**, int, uint64_t, void*), const char* name,
                                 void** function, int version, uint64_t flags, void* status) {
  const Result result = original(name, function, version, flags, status);
  if (result == 0 && *function) observe([&] { wrap_procedure(name, function, version, flags); });
  return result;
}

}  // namespace

TENURE_DEFINE_ENTRIES(TENURE_CUDA_ENTRIES, kNotInitialized)

}  // namespace tenure::engines::cuda
