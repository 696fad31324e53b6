// A GPU, and tenure's own hold on its primary context. Everything here is thread-safe, and throws Error.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backend/cuda_driver.hpp"
#include "backend/error.hpp"
#include "backend/space.hpp"

namespace tenure::backend {

struct DeviceInfo {
  Space space;
  std::string name;
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;  // beside a context, which any user of the device needs
  bool virtual_memory = false;
  std::string problem;  // why `free_bytes` could not be read and is zero; otherwise empty
};

// Every device. It needs each one's context for a moment, and keeps none. Throws Fault::kNoDriver.
std::vector<DeviceInfo> list_devices();

class CudaDevice {
 public:
  // Keeps `release_context` from succeeding. The first one takes the context.
  class Hold {
   public:
    explicit Hold(CudaDevice& device);
    Hold(Hold&& other) noexcept : device_(std::exchange(other.device_, nullptr)) {}
    Hold& operator=(Hold&& other) noexcept {
      std::swap(device_, other.device_);
      return *this;
    }
    ~Hold();
    CudaDevice& device() const { return *device_; }
    cuda::Context context() const { return device_->context_; }

   private:
    CudaDevice* device_;
  };

  // Goes round driver calls. It makes the context current, and keeps the calls from breaking a graph capture on
  // another thread. The thread's own context and mode are put back afterwards.
  class Call {
   public:
    explicit Call(CudaDevice& device);
    Call(const Call&) = delete;
    ~Call();
    const cuda::Driver* operator->() const { return &hold_.device().driver_; }
    // Throws unless `result` is success. `action` completes "cuda:0 could not ...".
    void check(cuda::Result result, const char* action) const { hold_.device().check(result, action); }

   private:
    Hold hold_;
    cuda::CaptureMode mode_ = cuda::kRelaxedCapture;
  };

  // One object per device, for the life of the process. Getting it takes no context.
  static CudaDevice& get(int ordinal);
  static int count() { return cuda::driver().device_count; }

  Space space() const { return Space::cuda(ordinal_); }
  int handle() const { return handle_; }
  uint64_t total_bytes() const;
  uint64_t free_bytes();
  bool has_virtual_memory() const;
  DeviceInfo describe();

  bool lost() const { return lost_by_.load(std::memory_order_relaxed) != cuda::kSuccess; }
  bool usable() const { return !lost() && !cuda::forked() && !cuda::exiting(); }
  void check_usable() const;

  bool holds_context() const;
  // Another library has reset the context while tenure has something in it. Never true before CUDA 12.
  bool reset_under_holds() const;
  // Waits for all work in the context, whoever queued it. It ends any graph capture there with an error.
  void synchronize();
  // Drops tenure's reference to the context; other libraries keep theirs. The next use takes it again.
  // False while memory, a stream, an event or a call holds it.
  bool release_context();

  // Events are kept for reuse, so that a steady loop creates none.
  cuda::EventHandle take_event(const Call& call, bool timed);
  void keep_event(cuda::EventHandle event, bool timed) noexcept;

 private:
  explicit CudaDevice(int ordinal);
  void check(cuda::Result result, const char* action) const;
  // With the lock or a hold. After a reset every stream and event dangles, and the driver would crash on it.
  bool was_reset() const;
  void drop_context();

  const cuda::Driver& driver_;
  const int ordinal_;
  int handle_ = 0;
  mutable std::atomic<cuda::Result> lost_by_{cuda::kSuccess};

  mutable std::mutex mutex_;
  cuda::Context context_ = nullptr;
  std::optional<unsigned long long> context_id_;
  size_t holds_ = 0;
  std::vector<cuda::EventHandle> spare_events_[2];  // untimed and timed
};

// For giving things back: a device that cannot be reached has nothing left to give back to.
template <class Body>
void call_if_usable(CudaDevice& device, Body body) noexcept {
  if (!device.usable()) return;
  try {
    body(CudaDevice::Call(device));
  } catch (const std::exception&) {
  }
}

}  // namespace tenure::backend
