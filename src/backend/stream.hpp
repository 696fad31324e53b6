// Queues of work on a GPU, and points in them. Everything here is thread-safe, and throws Error.
#pragma once

#include <optional>

#include "backend/cuda_device.hpp"
#include "base/units.hpp"

namespace tenure::backend {

class Event;

// Names a stream of the device's primary context, whoever made it. A null handle is the default stream.
struct Stream {
  CudaDevice* device = nullptr;
  cuda::StreamHandle handle = nullptr;

  // For work that blocks. Throws Fault::kBusy while using it would ruin a graph capture.
  static Stream default_of(CudaDevice& device);

  // Throws if the driver says that it is another context's, where its work could not be followed.
  void check_context() const;
  void synchronize() const;
  // Work queued from now on starts after `event`, which may be another device's.
  void wait_for(const Event& event) const;

  // Tells this stream from all others of its device, even from a later one with the same handle (CUDA 12 on).
  // Nothing while it is being captured into a graph, when its work does not run at all; nor for the default
  // stream while a capture shuts that.
  std::optional<uint64_t> identity() const;
  // The capture that it is part of. No two have the same number.
  std::optional<uint64_t> capture() const;

  bool operator==(const Stream&) const = default;
};

// A stream of tenure's own, which does not wait for the default stream.
class OwnedStream {
 public:
  explicit OwnedStream(CudaDevice& device);
  OwnedStream(const OwnedStream&) = delete;
  ~OwnedStream();  // queued work still runs
  Stream get() const { return {&hold_.device(), handle_}; }

 private:
  CudaDevice::Hold hold_;
  cuda::StreamHandle handle_ = nullptr;
};

// The end of the work that was queued on a stream when this was made. It may outlive the stream.
class Event {
 public:
  explicit Event(const Stream& stream, bool timed = false);
  Event(Event&& other) noexcept
      : hold_(std::move(other.hold_)), handle_(std::exchange(other.handle_, nullptr)), timed_(other.timed_) {}
  Event& operator=(Event&& other) noexcept;
  ~Event();

  // True too once the device is lost, since that work will never run.
  bool done() const noexcept;
  void wait() const;
  // Both are timed and done.
  Duration since(const Event& start) const;

  CudaDevice& device() const { return hold_.device(); }

 private:
  friend Stream;
  CudaDevice::Hold hold_;
  cuda::EventHandle handle_ = nullptr;
  bool timed_;
};

}  // namespace tenure::backend
