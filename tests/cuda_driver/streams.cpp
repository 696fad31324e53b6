// Streams, events, and the work that they order.
#include <algorithm>
#include <chrono>
#include <cstring>

#include "cuda_driver/control.h"
#include "cuda_driver/state.hpp"

namespace test_cuda {
namespace {

std::shared_ptr<Queue> make_queue(int device, bool blocking) {
  std::erase_if(state().queues, [](const auto& queue) { return queue.use_count() == 1 && queue->operations.empty(); });
  return state().queues.emplace_back(std::make_shared<Queue>(Queue{device, blocking, ++state().last_id}));
}

// The lowest free number, so that a new stream gets a destroyed one's handle, as it often does in the real driver.
template <class Handle, class Value>
Handle unused_handle(const std::map<Handle, Value>& taken) {
  uintptr_t number = 16;
  while (taken.contains(reinterpret_cast<Handle>(number))) number += 16;
  return reinterpret_cast<Handle>(number);
}

// The default stream waits for every blocking one, and so cannot be used while one of them is captured.
bool is_shut(const std::shared_ptr<Queue>& queue) {
  return queue == state().devices[queue->device].default_queue &&
         std::ranges::any_of(state().queues, [&](const auto& other) {
           return other->device == queue->device && other->blocking && other->capture;
         });
}

CUresult use_of_shut(const Queue& queue) {
  ruin_captures(queue.device, true);
  return violation(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

CUresult synchronize(CUstream stream) {
  const auto queue = queue_of(stream);
  if (!queue) return violation(CUDA_ERROR_INVALID_HANDLE);
  if (queue->capture) return violation(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  if (is_shut(queue)) return use_of_shut(*queue);
  run_until(end_of(queue));
  trim_pools(queue->device);
  return device_status();
}

bool read(char* target, CUdeviceptr source, size_t bytes) {
  return each_piece(source, bytes, [&](char* piece, size_t size) { target = std::copy_n(piece, size, target); });
}

bool write(CUdeviceptr target, const char* source, size_t bytes) {
  return each_piece(target, bytes, [&](char* piece, size_t size) {
    std::memcpy(piece, source, size);
    source += size;
  });
}

bool is_pinned(const void* pointer) { return mapping_at(reinterpret_cast<CUdeviceptr>(pointer)) != nullptr; }

void count(test_cuda_direction direction, size_t bytes) {
  ++state().copies[direction];
  state().copied_bytes[direction] += bytes;
}

CUresult fill(CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream) {
  REQUIRE(each_piece(target, bytes));
  return enqueue(stream, [=] {
    return each_piece(target, bytes, [&](char* piece, size_t size) { std::memset(piece, value, size); });
  });
}

// Pageable memory is staged before the call returns; pinned memory is read when the copy runs.
CUresult upload(CUdeviceptr target, const void* source, size_t bytes, CUstream stream) {
  REQUIRE(each_piece(target, bytes));
  count(TEST_CUDA_TO_DEVICE, bytes);
  const auto* first = static_cast<const char*>(source);
  if (is_pinned(source)) return enqueue(stream, [=] { return is_pinned(source) && write(target, first, bytes); });
  return enqueue(stream, [=, staged = std::string(first, bytes)] { return write(target, staged.data(), bytes); });
}

CUresult download(void* target, CUdeviceptr source, size_t bytes, CUstream stream) {
  REQUIRE(each_piece(source, bytes));
  count(TEST_CUDA_TO_HOST, bytes);
  const bool pinned = is_pinned(target);
  const CUresult result =
      enqueue(stream, [=] { return is_pinned(target) == pinned && read(static_cast<char*>(target), source, bytes); });
  return result != CUDA_SUCCESS || pinned ? result : synchronize(stream);
}

CUresult copy_on_devices(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  REQUIRE(each_piece(target, bytes) && each_piece(source, bytes));
  count(TEST_CUDA_DEVICE_TO_DEVICE, bytes);
  return enqueue(stream, [=] {
    CUdeviceptr next = target;
    bool written = true;
    const auto write_piece = [&](char* piece, size_t size) {
      written &= write(next, piece, size);
      next += size;
    };
    return each_piece(source, bytes, write_piece) && written;
  });
}

int owner_of(CUdeviceptr address) {
  const Mapping* mapping = mapping_at(address);
  return mapping && mapping->memory ? mapping->memory->device : kHost;
}

}  // namespace

bool Point::reached() const { return !queue || queue->done >= count; }
Point end_of(const std::shared_ptr<Queue>& queue) { return {queue, queue->done + queue->operations.size()}; }

std::shared_ptr<Queue> queue_of(CUstream stream, int device) {
  if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
    thread_local std::map<int, std::shared_ptr<Queue>> own_queues;
    auto& queue = stream == CU_STREAM_PER_THREAD ? own_queues[device] : state().devices.at(device).default_queue;
    if (!queue) queue = make_queue(device, true);
    return queue;
  }
  const auto found = state().streams.find(stream);
  return found == state().streams.end() ? nullptr : found->second;
}

CUresult enqueue(CUstream stream, std::function<bool()> run, std::vector<Point> after) {
  const auto queue = queue_of(stream);
  if (!queue) return violation(CUDA_ERROR_INVALID_HANDLE);
  if (queue->capture) return CUDA_SUCCESS;
  if (is_shut(queue)) return use_of_shut(*queue);
  const auto& default_queue = state().devices[queue->device].default_queue;
  for (const auto& other : state().queues) {
    const bool ordered = other->device == queue->device && other->blocking && queue->blocking;
    if (ordered && (other == default_queue) != (queue == default_queue)) after.push_back(end_of(other));
  }
  queue->operations.push_back({std::move(run), std::move(after)});
  if (!state().held) run_until(end_of(queue));
  return CUDA_SUCCESS;
}

bool step(Queue& queue) {
  if (queue.operations.empty() || !std::ranges::all_of(queue.operations.front().after, &Point::reached)) return false;
  CUresult& lost = state().devices[queue.device].lost;
  if (lost == CUDA_SUCCESS && !queue.operations.front().run()) lost = violation(CUDA_ERROR_ILLEGAL_ADDRESS);
  queue.operations.pop_front();
  ++queue.done;
  return true;
}

void run_until(const Point& point) {
  while (!point.reached()) {
    std::ranges::for_each(point.queue->operations.front().after, run_until);
    step(*point.queue);
  }
}

bool ruin_captures(int device, bool only_blocking) {
  bool any = false;
  for (const auto& queue : state().queues) {
    if (queue->device != device || !queue->capture || (only_blocking && !queue->blocking)) continue;
    queue->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    any = true;
  }
  return any;
}

void finish_work_of(int device) {
  for (const auto& queue : state().queues) {
    if (queue->device == device) run_until(end_of(queue));
  }
}

}  // namespace test_cuda

using namespace test_cuda;

#define FIND_QUEUE                     \
  const auto queue = queue_of(stream); \
  if (!queue) return violation(CUDA_ERROR_INVALID_HANDLE)

CUresult cuCtxSynchronize() {
  ENTER(kNoCapture);
  if (ruin_captures(current_device(), false)) return violation(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  finish_work_of(current_device());
  trim_pools(current_device());
  return device_status();
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER(kContext);
  *stream = unused_handle(state().streams);
  state().streams[*stream] = make_queue(current_device(), flags != CU_STREAM_NON_BLOCKING);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  ENTER(kContext);
  REQUIRE(state().streams.erase(stream) == 1);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  ENTER(kContext);
  FIND_QUEUE;
  REQUIRE(!queue->capture);
  *id = queue->id;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  ENTER(kContext);
  FIND_QUEUE;
  *context = context_of(queue->device);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER(kNoCapture);
  return synchronize(stream);
}

CUresult cuStreamQuery(CUstream stream) {
  ENTER(kNoCapture);
  FIND_QUEUE;
  return queue->operations.empty() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  ENTER(kContext);
  REQUIRE(state().events.contains(event));
  return enqueue(stream, [] { return true; }, {state().events[event].point});
}

// A capture drops its work, and makes no graph.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  ENTER(kContext);
  FIND_QUEUE;
  queue->capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  queue->capture_id = ++state().last_id;
  queue->global_capture = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  ENTER(kContext);
  FIND_QUEUE;
  const bool whole = queue->capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
  queue->capture = CU_STREAM_CAPTURE_STATUS_NONE;
  queue->global_capture = false;
  *graph = nullptr;
  return whole ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  ENTER(kContext);
  FIND_QUEUE;
  *status = queue->capture;
  return is_shut(queue) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

// The first form, which cuda.h no longer declares and every driver still has.
#undef cuStreamGetCaptureInfo
extern "C" CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  ENTER(kContext);
  FIND_QUEUE;
  *status = queue->capture;
  if (queue->capture == CU_STREAM_CAPTURE_STATUS_ACTIVE) *id = queue->capture_id;
  return is_shut(queue) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  ENTER(kContext);
  *event = reinterpret_cast<CUevent>(++state().last_id);
  state().events[*event] = {current_device(), !(flags & CU_EVENT_DISABLE_TIMING)};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  ENTER(kContext);
  REQUIRE(state().events.erase(event) == 1);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER(kContext);
  FIND_QUEUE;
  REQUIRE(state().events.contains(event) && state().events[event].device == queue->device && !queue->capture);
  const auto milliseconds = std::make_shared<double>();
  const CUresult result = enqueue(stream, [milliseconds] {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    *milliseconds = std::chrono::duration<double, std::milli>(now).count();
    return true;
  });
  state().events[event].point = end_of(queue);
  state().events[event].milliseconds = milliseconds;
  return result;
}

CUresult cuEventQuery(CUevent event) {
  ENTER(kNoCapture);
  REQUIRE(state().events.contains(event));
  return state().events[event].point.reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER(kNoCapture);
  REQUIRE(state().events.contains(event));
  run_until(state().events[event].point);
  return device_status();
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  ENTER(kContext);
  REQUIRE(state().events.contains(start) && state().events.contains(end));
  const Event& first = state().events[start];
  const Event& last = state().events[end];
  REQUIRE(first.timed && last.timed && first.milliseconds && last.milliseconds);
  if (!first.point.reached() || !last.point.reached()) return CUDA_ERROR_NOT_READY;
  *milliseconds = static_cast<float>(*last.milliseconds - *first.milliseconds);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream) {
  ENTER(kContext);
  return fill(target, value, bytes, stream);
}

CUresult cuMemsetD8(CUdeviceptr target, unsigned char value, size_t bytes) {
  ENTER(kContext);
  return fill(target, value, bytes, nullptr);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t bytes, CUstream stream) {
  ENTER(kContext);
  return upload(target, source, bytes, stream);
}

// From pageable memory it returns before the bytes have arrived.
CUresult cuMemcpyHtoD(CUdeviceptr target, const void* source, size_t bytes) {
  ENTER(kNoCapture);
  const CUresult result = upload(target, source, bytes, nullptr);
  return result != CUDA_SUCCESS || !is_pinned(source) ? result : synchronize(nullptr);
}

CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t bytes, CUstream stream) {
  ENTER(kContext);
  return download(target, source, bytes, stream);
}

CUresult cuMemcpyDtoH(void* target, CUdeviceptr source, size_t bytes) {
  ENTER(kNoCapture);
  const CUresult result = download(target, source, bytes, nullptr);
  return result != CUDA_SUCCESS ? result : synchronize(nullptr);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  ENTER(kContext);
  REQUIRE(owner_of(target) == owner_of(source));
  return copy_on_devices(target, source, bytes, stream);
}

// Between devices it takes plain allocations through the host, and mapped memory only if that is open to its device.
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  ENTER(kContext);
  FIND_QUEUE;
  for (const CUdeviceptr address : {target, source})
    REQUIRE(mapping_at(address) &&
            (mapping_at(address)->kind != Kind::kMapped || reaches(queue->device, address, bytes)));
  return copy_on_devices(target, source, bytes, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from, size_t bytes,
                           CUstream stream) {
  ENTER(kContext);
  REQUIRE(owner_of(target) == device_of(to) && owner_of(source) == device_of(from));
  return copy_on_devices(target, source, bytes, stream);
}
