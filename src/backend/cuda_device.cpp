#include "backend/cuda_device.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenure::backend {

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices(static_cast<size_t>(CudaDevice::count()));
  for (int ordinal = 0; DeviceInfo& device : devices) device = CudaDevice::get(ordinal++).describe();
  return devices;
}

CudaDevice::Hold::Hold(CudaDevice& device) : device_(&device) {
  device.check_usable();
  const std::lock_guard lock(device.mutex_);
  if (device.context_ && !device.holds_ && device.was_reset()) device.drop_context();
  if (!device.context_) {
    cuda::Context context = nullptr;
    device.check(device.driver_.retain_context(&context, device.handle_), "start its context");
    device.context_ = context;
    unsigned long long id = 0;
    const bool known = device.driver_.get_context_id && device.driver_.get_context_id(context, &id) == cuda::kSuccess;
    device.context_id_ = known ? std::optional(id) : std::nullopt;
  }
  ++device.holds_;
}

CudaDevice::Hold::~Hold() {
  if (!device_ || cuda::forked()) return;
  const std::lock_guard lock(device_->mutex_);
  --device_->holds_;
}

CudaDevice::Call::Call(CudaDevice& device) : hold_(device) {
  if (device.was_reset()) check(cuda::kContextDestroyed, "use its context");
  check(device.driver_.push_context(hold_.context()), "make its context current");
  device.driver_.exchange_capture_mode(&mode_);
}

CudaDevice::Call::~Call() {
  cuda::Context popped = nullptr;
  (*this)->exchange_capture_mode(&mode_);
  (*this)->pop_context(&popped);
}

CudaDevice::CudaDevice(int ordinal) : driver_(cuda::driver()), ordinal_(ordinal) {
  check(driver_.get_device(&handle_, ordinal), "be opened");
}

CudaDevice& CudaDevice::get(int ordinal) {
  const int found = count();
  if (ordinal < 0 || ordinal >= found) {
    throw Error(Fault::kNoDevice, strf("there is no cuda:{}: the driver finds {}", ordinal,
                                       plural(static_cast<uint64_t>(found), "device")));
  }
  static const auto& devices = *[found] {
    std::vector<CudaDevice*> all(static_cast<size_t>(found));
    for (int next = 0; CudaDevice*& device : all) device = new CudaDevice(next++);
    return new std::vector(all);
  }();
  return *devices[static_cast<size_t>(ordinal)];
}

uint64_t CudaDevice::total_bytes() const {
  check_usable();
  size_t total = 0;
  check(driver_.get_total_memory(&total, handle_), "give its size");
  return total;
}

uint64_t CudaDevice::free_bytes() {
  const Call call(*this);
  size_t free = 0;
  size_t total = 0;
  call.check(call->get_memory_info(&free, &total), "give its free memory");
  return free;
}

bool CudaDevice::has_virtual_memory() const {
  check_usable();
  int supported = 0;
  return driver_.get_attribute(&supported, cuda::kVirtualMemorySupported, handle_) == cuda::kSuccess && supported;
}

DeviceInfo CudaDevice::describe() {
  DeviceInfo info{.space = space()};
  const bool was_held = holds_context();
  try {
    info.total_bytes = total_bytes();
    char name[256] = {};
    driver_.get_device_name(name, sizeof name - 1, handle_);
    info.name = name;
    info.virtual_memory = has_virtual_memory();
    info.free_bytes = free_bytes();
  } catch (const Error& error) {
    info.problem = error.what();
  }
  if (!was_held) release_context();
  return info;
}

void CudaDevice::check_usable() const {
  if (usable()) return;
  cuda::driver();  // throws in a forked child
  if (cuda::exiting()) throw Error(Fault::kDeviceLost, space().name() + " cannot be used: the process is exiting");
  const std::string cause = lost_by_ == cuda::kContextDestroyed ? "a reset of its context" : driver_.describe(lost_by_);
  throw Error(Fault::kDeviceLost,
              strf("{} was lost to {}; only a new process can use it again", space().name(), cause));
}

void CudaDevice::check(cuda::Result result, const char* action) const {
  if (result == cuda::kSuccess) return;
  if (result == cuda::kDeinitialized || std::ranges::count(cuda::kStickyErrors, result)) {
    lost_by_ = result;
    check_usable();
  }
  throw Error(result == cuda::kOutOfMemory ? Fault::kOutOfMemory : Fault::kDriver,
              strf("{} could not {}: {}", space().name(), action, driver_.describe(result)));
}

bool CudaDevice::holds_context() const {
  if (cuda::forked()) return false;
  const std::lock_guard lock(mutex_);
  return context_ != nullptr;
}

bool CudaDevice::was_reset() const {
  if (!context_id_) return false;
  unsigned long long id = 0;
  const cuda::Result result = driver_.get_context_id(context_, &id);
  return result == cuda::kContextDestroyed || (result == cuda::kSuccess && id != context_id_);
}

bool CudaDevice::reset_under_holds() const {
  if (cuda::forked() || cuda::exiting()) return false;
  const std::lock_guard lock(mutex_);
  return holds_ && was_reset();
}

void CudaDevice::synchronize() {
  const Call call(*this);
  call.check(call->synchronize_context(), "wait for its work");
}

bool CudaDevice::release_context() {
  if (cuda::forked() || cuda::exiting()) return true;
  const std::lock_guard lock(mutex_);
  if (holds_) return false;
  if (context_) drop_context();
  return true;
}

void CudaDevice::drop_context() {
  const bool current = !lost() && !was_reset() && driver_.push_context(context_) == cuda::kSuccess;
  for (auto& events : spare_events_) {
    if (current) std::ranges::for_each(events, driver_.destroy_event);
    events.clear();
  }
  if (current) driver_.pop_context(&context_);
  driver_.release_context(handle_);
  context_ = nullptr;
}

cuda::EventHandle CudaDevice::take_event(const Call& call, bool timed) {
  cuda::EventHandle event = nullptr;
  const std::lock_guard lock(mutex_);
  auto& spare = spare_events_[timed];
  if (spare.empty()) {
    call.check(call->create_event(&event, timed ? 0 : cuda::kEventWithoutTiming), "create an event");
  } else {
    event = spare.back();
    spare.pop_back();
  }
  return event;
}

void CudaDevice::keep_event(cuda::EventHandle event, bool timed) noexcept {
  if (!usable()) return;
  try {
    const std::lock_guard lock(mutex_);
    spare_events_[timed].push_back(event);
  } catch (const std::bad_alloc&) {
  }
}

}  // namespace tenure::backend
