#include <algorithm>
#include <cstring>

#include "engines/cuda/allocations.hpp"
#include "engines/cuda/arrays.hpp"
#include "engines/cuda/budget.hpp"
#include "engines/cuda/descriptor.hpp"

namespace tenure::engines::cuda {

std::span<const hook::Entry> entries();

namespace {

enum class Kind { kDevice, kStreamOrdered, kArray, kPinned, kRegistered };

struct Request {
  const Type& call;
  Kind kind;
  uint64_t bytes;

  bool is_on_device() const { return kind != Kind::kPinned && kind != Kind::kRegistered; }
  std::string space(int device) const { return is_on_device() ? device_space(device) : "pinned"; }
};

bool reserve(Reservation& room, Driver driver, const Request& request, std::optional<int> device = {}) {
  if (!limits_devices()) return true;
  observe([&] {
    room.make(request.call, request.space(device ? *device : driver.current_device().value_or(0)), request.bytes);
  });
  return !room.was_refused();
}

// What the driver maps or allocates meanwhile is part of the block.
template <class Function, class... Arguments>
Result unsampled(Function* original, Arguments... arguments) {
  const hook::Unsampled counted_exactly;
  return original(arguments...);
}

void enter(Driver driver, const Request& request, Pointer address) {
  Allocations::Block block{driver.current_device().value_or(0), request.bytes};
  block.is_on_device = request.is_on_device();
  if (request.kind == Kind::kStreamOrdered) {
    // A stream or pool may belong to another device than the current one.
    driver.ask<kGetAttribute>(&block.device, kDeviceOrdinalAttribute, address);
    driver.ask<kGetAttribute>(&block.pool, kPoolAttribute, address);
  } else {
    driver.ask<kGetContext>(&block.context);
  }
  Object object{&request.call, here(), request.bytes, request.space(block.device)};
  if (request.kind == Kind::kArray) object.accuracy = record::Accuracy::kDeclared;
  object.borrowed = request.kind == Kind::kRegistered;
  const auto* key = reinterpret_cast<const void*>(address);
  Allocations& allocations = source<Allocations>();
  allocations.add(request.kind == Kind::kArray || object.borrowed ? hook::as_handle(key) : key, object, block);
  DriverCalls::served_from(object.space);
  if (block.pool) allocations.measure_pool(driver, block.pool, /*has_changed=*/false);
  if (block.is_on_device) allocations.measure_device(driver, block.device);
}

template <class Address>
Result allocated(Driver driver, Result result, const Request& request, const Address* address) {
  if (result == 0 && *address) observe([&] { enter(driver, request, Pointer(*address)); });
  if (result != backend::cuda::kOutOfMemory) return result;
  observe([&] {
    const int device = driver.current_device().value_or(0);
    DriverCalls::refused(request.call, request.space(device), request.bytes, kDriverRefused);
  });
  return result;
}

template <class Address, class... Rest>
Result take(const Request& request, Result (*original)(Address*, Rest...), Address* out, Rest... rest) {
  Reservation room;
  if (!reserve(room, original, request)) return backend::cuda::kOutOfMemory;
  return allocated(original, unsampled(original, out, rest...), request, out);
}

template <class Address, class... Rest>
Result allocate(const Type& call, Kind kind, Result (*original)(Address*, size_t, Rest...), Address* out, size_t bytes,
                Rest... rest) {
  return take({call, kind, bytes}, original, out, bytes, rest...);
}

Result plain(Result (*original)(Pointer*, size_t), Pointer* out, size_t bytes) {
  return allocate(kAlloc, Kind::kDevice, original, out, bytes);
}

Result pitched(Result (*original)(Pointer*, size_t*, size_t, size_t, unsigned), Pointer* out, size_t* pitch,
               size_t width, size_t height, unsigned element) {
  const uint64_t padded = (width + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
  Reservation room;
  if (!reserve(room, original, {kAllocPitch, Kind::kDevice, padded * height})) return backend::cuda::kOutOfMemory;
  const Result result = unsampled(original, out, pitch, width, height, element);
  return allocated(original, result, {kAllocPitch, Kind::kDevice, (result == 0 ? *pitch : width) * height}, out);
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

Result register_host(Result (*original)(void*, size_t, unsigned), void* address, size_t bytes, unsigned flags) {
  const Request request{kRegister, Kind::kRegistered, bytes};
  Reservation room;
  if (!reserve(room, original, request)) return backend::cuda::kOutOfMemory;
  return allocated(original, original(address, bytes, flags), request, &address);
}

Result make_plane(Result (*original)(void**, const PlaneShape*), void** out, const PlaneShape* shape) {
  if (!shape) return original(out, shape);
  const uint64_t bytes = bytes_of({shape->width, shape->height, 0, shape->format, shape->channels}, 1);
  return take({kArray, Kind::kArray, bytes}, original, out, shape);
}

Result make_volume(Result (*original)(void**, const VolumeShape*), void** out, const VolumeShape* shape) {
  if (!shape || shape->flags & kArrayWithoutMemory) return original(out, shape);
  return take({kArray, Kind::kArray, bytes_of(*shape, 1)}, original, out, shape);
}

Result make_levels(Result (*original)(void**, const VolumeShape*, unsigned), void** out, const VolumeShape* shape,
                   unsigned levels) {
  if (!shape || shape->flags & kArrayWithoutMemory) return original(out, shape, levels);
  return take({kMipmappedArray, Kind::kArray, bytes_of(*shape, levels)}, original, out, shape, levels);
}

Result free_handle(Result (*original)(void*), void* handle) {
  observe([&] { source<Allocations>().remove(hook::as_handle(handle)); });
  return original(handle);
}

template <class Address, class... Rest>
Result free_block(Result (*original)(Address, Rest...), Address address, Rest... rest) {
  observe([&] { source<Allocations>().remove(reinterpret_cast<const void*>(address)); });
  return original(address, rest...);
}

Result free_plain(Result (*original)(Pointer), Pointer address) { return free_block(original, address); }
Result free_pinned(Result (*original)(void*), void* address) { return free_block(original, address); }
Result free_async(Result (*original)(Pointer, void*), Pointer address, void* stream) {
  return free_block(original, address, stream);
}

template <class... Rest>
Result change_pool(Result (*original)(void*, Rest...), void* pool, Rest... rest) {
  const Result result = original(pool, rest...);
  if (result == 0) observe([&] { source<Allocations>().measure_pool(original, pool, /*has_changed=*/true); });
  return result;
}

Result set_pool_attribute(Result (*original)(void*, int, void*), void* pool, int attribute, void* value) {
  return change_pool(original, pool, attribute, value);
}

Result trim_pool(Result (*original)(void*, size_t), void* pool, size_t kept) {
  return change_pool(original, pool, kept);
}

Result destroy_pool(Result (*original)(void*), void* pool) {
  const Result result = original(pool);
  if (result == 0) observe([&] { source<Allocations>().pool_destroyed(pool); });
  return result;
}

// Engines size themselves by these two, so under a budget the device is as small as the budget.
void show_budget(std::optional<int> device, size_t* free, size_t* total) {
  const std::optional<Budget> budget = device ? budget_of(device_space(*device)) : std::nullopt;
  if (budget && free) *free = std::min<size_t>(*free, budget->room());
  if (budget && total) *total = std::min<size_t>(*total, budget->limit_bytes);
}

Result get_usage(Result (*original)(size_t*, size_t*), size_t* free, size_t* total) {
  const Result result = original(free, total);
  if (result == 0 && limits_devices()) observe([&] { show_budget(Driver(original).current_device(), free, total); });
  return result;
}

Result get_total(Result (*original)(size_t*, int), size_t* total, int device) {
  const Result result = original(total, device);
  if (result == 0 && limits_devices()) observe([&] { show_budget(device, nullptr, total); });
  return result;
}

Result create(Result (*original)(Allocation*, size_t, const AllocationProperties*, uint64_t), Allocation* out,
              size_t bytes, const AllocationProperties* properties, uint64_t flags) {
  if (!properties) return original(out, bytes, properties, flags);
  const int device = properties->location.id;
  const Request request{kCreate, properties->location.type == kDeviceLocation ? Kind::kDevice : Kind::kPinned, bytes};
  Reservation room;
  if (!reserve(room, original, request, device)) return backend::cuda::kOutOfMemory;
  const Result result = unsampled(original, out, bytes, properties, flags);
  if (result != 0 && result != backend::cuda::kOutOfMemory) return result;
  observe([&] {
    const std::string space = request.space(device);
    if (result != 0) return DriverCalls::refused(kCreate, space, bytes, kDriverRefused);
    Allocations& allocations = source<Allocations>();
    allocations.created(*out, {&kCreate, here(), bytes, space},
                        request.is_on_device() ? std::optional(device) : std::nullopt);
    DriverCalls::served_from(space);
    if (request.is_on_device()) allocations.measure_device(original, device);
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

// A reset or the last release frees the primary context's memory.
Result end_primary_context(Result (*original)(int), int device) {
  const Result result = original(device);
  if (result != 0) return result;
  observe([&] {
    unsigned flags = 0;
    int active = 0;
    if (!Driver(original).ask<kGetPrimaryState>(device, &flags, &active) || !active)
      source<Allocations>().primary_context_ended(original, device);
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
                                          {"cuMemGetInfo", 3020},
                                          {"cuDeviceTotalMem", 3020},
                                          {"cuArrayCreate", 3020},
                                          {"cuArray3DCreate", 3020},
                                          {"cuMemHostRegister", 6050},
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
