#include "backend/cuda_backends.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "backend/host.hpp"
#include "base/units.hpp"

namespace tenure::backend {
namespace {

using Call = CudaDevice::Call;

// What cuMemAlloc gives, and kernels count on.
constexpr uint64_t kDeviceAlignment = 256;

constinit std::atomic<bool> maps_only_among_peers = false;

std::vector<int> peers_of(const CudaDevice& device) {
  std::vector<int> peers;
  for (int ordinal = 0; ordinal < CudaDevice::count(); ++ordinal) {
    const int other = CudaDevice::get(ordinal).handle();
    int can = 0;
    if (other != device.handle() && cuda::driver().can_access_peer(&can, other, device.handle()) == cuda::kSuccess &&
        can)
      peers.push_back(other);
  }
  return peers;
}

Traits plain_traits(Space space, uint64_t alignment) {
  return {space, /*mapped=*/false, alignment, 2 * kMiB, 2 * kMiB, 2 * kMiB};
}

// False for exhaustion; throws for any other failure.
bool granted(const Call& call, cuda::Result result, const char* action) {
  if (result != cuda::kOutOfMemory) call.check(result, action);
  return result == cuda::kSuccess;
}

// Each reservation holds the context that it was made in.
class CudaBackend : public Backend {
 public:
  Address reserve(uint64_t bytes) final {
    CudaDevice::Hold hold(choose_device());
    const Call call(hold.device());
    const Address address = take(call, bytes);
    try {
      if (address) holds_.emplace(address, std::move(hold));
    } catch (const std::bad_alloc&) {
      give(call, address, bytes);
      throw;
    }
    return address;
  }

  void unreserve(Address address, uint64_t bytes) noexcept final {
    const auto held = holds_.extract(address);
    call_if_usable(held.mapped().device(), [&](const Call& call) { give(call, address, bytes); });
  }

 protected:
  using Backend::Backend;
  virtual CudaDevice& choose_device() = 0;
  virtual Address take(const Call& call, uint64_t bytes) = 0;
  virtual void give(const Call& call, Address address, uint64_t bytes) = 0;

 private:
  std::map<Address, CudaDevice::Hold> holds_;
};

class PinnedBackend final : public CudaBackend {
 public:
  PinnedBackend() : CudaBackend(plain_traits(Space::pinned(), 64)) { CudaDevice::get(0); }
  uint64_t capacity() override { return host_capacity(); }
  std::optional<uint64_t> free_bytes() noexcept override { return host_free_bytes(); }

  // A reset frees the pinned memory of that context, and the pool would still hand it out.
  void check_usable() const override {
    for (int ordinal = 0; ordinal < CudaDevice::count(); ++ordinal) {
      if (!CudaDevice::get(ordinal).reset_under_holds()) continue;
      throw Error(Fault::kDeviceLost, Space::cuda(ordinal).name() +
                                          " was reset, which frees its pinned memory: close what tenure has there, "
                                          "and purge");
    }
  }

 private:
  // Any context will do, and a new one would cost its device hundreds of megabytes.
  CudaDevice& choose_device() override {
    CudaDevice* chosen = nullptr;
    for (int ordinal = 0; ordinal < CudaDevice::count(); ++ordinal) {
      CudaDevice& device = CudaDevice::get(ordinal);
      if (device.lost()) continue;
      if (device.holds_context()) return device;
      if (!chosen) chosen = &device;
    }
    return chosen ? *chosen : CudaDevice::get(0);
  }

  Address take(const Call& call, uint64_t bytes) override {
    void* memory = nullptr;
    const cuda::Result result = call->allocate_pinned(&memory, bytes, cuda::kPortableHostMemory);
    return granted(call, result, "pin host memory") ? to_address(memory) : 0;
  }

  void give(const Call& call, Address address, uint64_t) override { call->free_pinned(to_pointer(address)); }
};

class DeviceBackend : public CudaBackend {
 public:
  DeviceBackend(CudaDevice& device, const Traits& traits) : CudaBackend(traits), device_(device) {}
  uint64_t capacity() final { return device_.total_bytes(); }
  void check_usable() const final { device_.check_usable(); }

  std::optional<uint64_t> free_bytes() noexcept final {
    std::optional<uint64_t> free;
    if (device_.holds_context()) call_if_usable(device_, [&](const Call&) { free = device_.free_bytes(); });
    return free;
  }

 protected:
  CudaDevice& choose_device() final { return device_; }
  CudaDevice& device_;
};

class PlainDeviceBackend final : public DeviceBackend {
 public:
  explicit PlainDeviceBackend(CudaDevice& device)
      : DeviceBackend(device, plain_traits(device.space(), kDeviceAlignment)) {}

 private:
  Address take(const Call& call, uint64_t bytes) override {
    cuda::Pointer memory = 0;
    return granted(call, call->allocate(&memory, bytes), "allocate memory") ? memory : 0;
  }

  void give(const Call& call, Address address, uint64_t) override { call->free(address); }
};

// Part of a mapping cannot be unmapped, so each page is an allocation of its own.
class MappedDeviceBackend final : public DeviceBackend {
 public:
  MappedDeviceBackend(CudaDevice& device, uint64_t page)
      : DeviceBackend(device, {device.space(), /*mapped=*/true, kDeviceAlignment, page, page,
                               round_up(2 * device.total_bytes(), page)}),
        peers_(peers_of(device)) {}

  bool commit(Address address, uint64_t bytes) override {
    const Call call(device_);
    const cuda::Access access{.location = {.id = device_.handle()}};
    uint64_t mapped = 0;
    cuda::Result result = cuda::kSuccess;
    while (mapped < bytes && (result = map_page(call, address + mapped)) == cuda::kSuccess) {
      mapped += traits().page_bytes;
    }
    if (result == cuda::kSuccess) result = call->set_access(address, bytes, &access, 1);
    if (result == cuda::kSuccess) result = open_to_peers(call, address, bytes);
    if (result != cuda::kSuccess) decommit(address, mapped);
    return granted(call, result, "map memory");
  }

  void decommit(Address address, uint64_t bytes) noexcept override {
    const uint64_t page = traits().page_bytes;
    call_if_usable(device_, [&](const Call& call) {
      for (uint64_t done = 0; done < bytes; done += page) call->unmap(address + done, page);
    });
  }

 private:
  // Enabling peer access does nothing for mapped memory. A peer may be unusable, or one too many, and is then left out.
  cuda::Result open_to_peers(const Call& call, Address address, uint64_t bytes) const {
    for (const int peer : peers_) {
      const cuda::Access access{.location = {.id = peer}};
      if (call->set_access(address, bytes, &access, 1) == cuda::kOutOfMemory) return cuda::kOutOfMemory;
    }
    return cuda::kSuccess;
  }

  cuda::Result map_page(const Call& call, Address address) {
    const cuda::AllocationProperties properties{.location = {.id = device_.handle()}};
    cuda::Allocation allocation = 0;
    cuda::Result result = call->create_allocation(&allocation, traits().page_bytes, &properties, 0);
    if (result != cuda::kSuccess) return result;
    result = call->map(address, traits().page_bytes, 0, allocation, 0);
    call->release_allocation(allocation);  // the mapping keeps it until it is unmapped
    return result;
  }

  Address take(const Call& call, uint64_t bytes) override {
    cuda::Pointer start = 0;
    const cuda::Result result = call->reserve_addresses(&start, bytes, traits().page_bytes, 0, 0);
    return granted(call, result, "reserve addresses") ? start : 0;
  }

  void give(const Call& call, Address address, uint64_t bytes) override { call->free_addresses(address, bytes); }

  const std::vector<int> peers_;
};

// Mapping costs time for each page, so a large device gets larger ones. Zero if it cannot map.
uint64_t page_size(const CudaDevice& device) {
  const cuda::AllocationProperties properties{.location = {.id = device.handle()}};
  size_t least = 0;
  if (!device.has_virtual_memory() ||
      cuda::driver().get_granularity(&least, &properties, cuda::kMinimumGranularity) != cuda::kSuccess ||
      !std::has_single_bit(least)) {
    return 0;
  }
  return std::max<uint64_t>(least, std::clamp(std::bit_floor(device.total_bytes() / 4096), 2 * kMiB, 16 * kMiB));
}

}  // namespace

std::unique_ptr<Backend> make_device_backend(CudaDevice& device, bool may_map) {
  const uint64_t page = may_map && (!maps_only_among_peers || has_only_peers(device)) ? page_size(device) : 0;
  if (page) return std::make_unique<MappedDeviceBackend>(device, page);
  return std::make_unique<PlainDeviceBackend>(device);
}

bool has_only_peers(const CudaDevice& device) { return std::ssize(peers_of(device)) == CudaDevice::count() - 1; }

void map_only_among_peers() { maps_only_among_peers = true; }

std::unique_ptr<Backend> make_pinned_backend() { return std::make_unique<PinnedBackend>(); }

}  // namespace tenure::backend
