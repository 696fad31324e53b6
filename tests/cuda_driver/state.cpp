// Start-up, devices, contexts and the controls.
#include "cuda_driver/state.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "cuda_driver/control.h"

namespace test_cuda {
namespace {

constexpr int kDeepestContextStack = 16;
thread_local CUcontext context_stack[kDeepestContextStack];
thread_local int context_depth = 0;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

State& make_state() {
  auto& made = *new State;
  const char* setting = std::getenv("TEST_CUDA_DEVICES");
  for (const char* next = setting ? setting : "256,256,256:plain"; *next;) {
    char* end = nullptr;
    const uint64_t mebibytes = std::strtoull(next, &end, 10);
    made.devices.push_back({.total = mebibytes << 20,
                            .can_map = !std::string_view(end).starts_with(":plain"),
                            .has_peers = !std::string_view(end).starts_with(":alone")});
    next = end + std::strcspn(end, ",");
    if (*next) ++next;
  }
  const auto unlock = [] { state().mutex.unlock(); };
  pthread_atfork([] { state().mutex.lock(); }, unlock, unlock);
  return made;
}

CUresult injected_fault(const std::string& function) {
  const auto found = state().faults.find(function);
  if (found == state().faults.end() || found->second.successes-- > 0) return CUDA_SUCCESS;
  const CUresult error = found->second.error;
  if (--found->second.failures <= 0) state().faults.erase(found);
  const bool sticky = error == CUDA_ERROR_ILLEGAL_ADDRESS || (error >= 714 && error <= 719) || error == 702;
  if (sticky && is_device(current_device())) state().devices[current_device()].lost = error;
  return error;
}

CUresult refusal_for(Needs needs) {
  if (state().started_by && state().started_by != getpid()) return violation(CUDA_ERROR_NOT_INITIALIZED);
  if (needs >= Needs::kInit && !state().started_by) return violation(CUDA_ERROR_NOT_INITIALIZED);
  if (needs < Needs::kContext) return CUDA_SUCCESS;
  if (!is_device(current_device())) return violation(CUDA_ERROR_INVALID_CONTEXT);
  if (state().devices[current_device()].context_id == 0) return violation(CUDA_ERROR_CONTEXT_IS_DESTROYED);
  if (needs == Needs::kNoCapture && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
    for (const auto& queue : state().queues) {
      if (!queue->global_capture) continue;
      queue->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
      return violation(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
  }
  return device_status();
}

void reset(int device) {
  finish_work_of(device);
  free_memory_of(device);
  std::erase_if(state().streams, [&](const auto& stream) { return stream.second->device == device; });
  std::erase_if(state().events, [&](const auto& event) { return event.second.device == device; });
  state().devices[device].enabled_peers.clear();
  state().devices[device].context_id = 0;
}

template <class Body>
auto locked(Body body) {
  const std::lock_guard lock(state().mutex);
  return body(state());
}

}  // namespace

State& state() {
  static State& only = make_state();
  return only;
}

Entry::Entry(const char* function, Needs needs) : lock_(state().mutex) {
  const std::string name(function, std::strcspn(function, "_"));
  ++state().calls[name];
  if (state().delays.contains(name)) {
    const int milliseconds = state().delays[name];
    lock_.unlock();
    usleep(1000 * milliseconds);
    lock_.lock();
  }
  refusal = refusal_for(needs);
  if (refusal == CUDA_SUCCESS) refusal = injected_fault(name);
}

CUresult violation(CUresult error) {
  ++state().violations;
  return error;
}

bool is_device(int device) { return device >= 0 && device < static_cast<int>(state().devices.size()); }
int current_device() { return context_depth ? device_of(context_stack[context_depth - 1]) : kHost; }
CUresult device_status() { return state().devices[current_device()].lost; }

CUcontext context_of(int device) { return reinterpret_cast<CUcontext>(&state().devices[device]); }

int device_of(CUcontext context) {
  for (int device = 0; is_device(device); ++device) {
    if (context_of(device) == context) return device;
  }
  return kHost;
}

}  // namespace test_cuda

using namespace test_cuda;

CUresult cuInit(unsigned flags) {
  ENTER(kNothing);
  REQUIRE(flags == 0);
  if (state().devices.empty()) return CUDA_ERROR_NO_DEVICE;
  state().started_by = getpid();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
#define NAME(code) \
  if (error == (code)) *name = #code
  *name = nullptr;
  NAME(CUDA_SUCCESS);
  NAME(CUDA_ERROR_INVALID_VALUE);
  NAME(CUDA_ERROR_OUT_OF_MEMORY);
  NAME(CUDA_ERROR_NOT_INITIALIZED);
  NAME(CUDA_ERROR_INVALID_CONTEXT);
  NAME(CUDA_ERROR_INVALID_HANDLE);
  NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
  NAME(CUDA_ERROR_LAUNCH_FAILED);
  NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
  NAME(CUDA_ERROR_UNKNOWN);
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  ENTER(kInit);
  *count = static_cast<int>(state().devices.size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  ENTER(kInit);
  *device = ordinal;
  return is_device(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  ENTER(kInit);
  std::snprintf(name, static_cast<size_t>(length), "Test device %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  ENTER(kInit);
  REQUIRE(is_device(device));
  *value = attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED ||
           (attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED && state().devices[device].can_map);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  ENTER(kInit);
  REQUIRE(is_device(device));
  *bytes = state().devices[device].total;
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  ENTER(kInit);
  REQUIRE(is_device(device) && is_device(peer));
  *can = are_peers(device, peer);
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned) {
  ENTER(kContext);
  REQUIRE(is_device(device_of(peer)));
  if (!are_peers(current_device(), device_of(peer))) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  state().devices[current_device()].enabled_peers.insert(device_of(peer));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ENTER(kInit);
  REQUIRE(is_device(device));
  if (state().devices[device].lost != CUDA_SUCCESS) return state().devices[device].lost;
  ++state().devices[device].references;
  if (!state().devices[device].context_id) state().devices[device].context_id = ++state().last_id;
  *context = context_of(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ENTER(kInit);
  REQUIRE(is_device(device) && state().devices[device].references > 0);
  if (--state().devices[device].references == 0) reset(device);
  return CUDA_SUCCESS;
}

// The references stay, and the next retain starts a new context under the same handle.
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  ENTER(kInit);
  REQUIRE(is_device(device));
  reset(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  ENTER(kInit);
  REQUIRE(is_device(device));
  *flags = 0;
  *active = state().devices[device].context_id != 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  ENTER(kInit);
  REQUIRE(is_device(device_of(context)));
  *id = state().devices[device_of(context)].context_id;
  return *id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  ENTER(kInit);
  REQUIRE(is_device(device_of(context)) && context_depth < kDeepestContextStack);
  context_stack[context_depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  ENTER(kInit);
  REQUIRE(context_depth > 0);
  --context_depth;
  if (context) *context = context_stack[context_depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER(kInit);
  if (context_depth) --context_depth;
  if (context) context_stack[context_depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  ENTER(kInit);
  *context = context_depth ? context_stack[context_depth - 1] : nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  ENTER(kInit);
  *device = current_device();
  return is_device(*device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  ENTER(kInit);
  *device = context ? device_of(context) : current_device();
  return is_device(*device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  ENTER(kInit);
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

void test_cuda_set_memory(int device, uint64_t bytes) {
  locked([&](State& all) { all.devices.at(device).total = bytes; });
}

uint64_t test_cuda_used_bytes(int device) {
  return locked([&](State& all) { return all.devices.at(device).used; });
}

uint64_t test_cuda_pinned_bytes() { return locked(std::mem_fn(&State::pinned)); }
uint64_t test_cuda_allocations() { return locked(std::mem_fn(&State::allocations)); }
uint64_t test_cuda_violations() { return locked(std::mem_fn(&State::violations)); }

int test_cuda_context_references(int device) {
  return locked([&](State& all) { return all.devices.at(device).references; });
}

void test_cuda_hold_streams(int hold) {
  locked([&](State& all) {
    all.held = hold;
    for (int device = 0; !hold && is_device(device); ++device) finish_work_of(device);
  });
}

int test_cuda_step(int device, void* stream) {
  return locked([&](State&) {
    const auto queue = queue_of(static_cast<CUstream>(stream), device);
    return queue && step(*queue);
  });
}

void test_cuda_run(int device, void* stream) {
  while (test_cuda_step(device, stream)) {
  }
}

void test_cuda_fail(const char* function, int error, int successes, int failures) {
  locked([&](State& all) { all.faults[function] = {static_cast<CUresult>(error), successes, failures}; });
}

void test_cuda_delay(const char* function, int milliseconds) {
  locked([&](State& all) { all.delays[function] = milliseconds; });
}

void test_cuda_lose_device(int device, int error) {
  locked([&](State& all) { all.devices.at(device).lost = static_cast<CUresult>(error); });
}

void test_cuda_reset() {
  locked([](State& all) {
    all.faults.clear();
    all.delays.clear();
  });
  test_cuda_hold_streams(0);
}

uint64_t test_cuda_calls(const char* function) {
  return locked([&](State& all) { return all.calls[function]; });
}

uint64_t test_cuda_copies(test_cuda_direction direction) {
  return locked([&](State& all) { return all.copies[direction]; });
}

uint64_t test_cuda_copied_bytes(test_cuda_direction direction) {
  return locked([&](State& all) { return all.copied_bytes[direction]; });
}

int test_cuda_touch(int device, uint64_t address, size_t bytes) {
  return locked([&](State& all) {
    const bool is_reached = reaches(device, address, bytes);
    all.violations += !is_reached;
    return is_reached;
  });
}

int test_cuda_peek(void* target, uint64_t address, size_t bytes) {
  auto* next = static_cast<char*>(target);
  return locked([&](State&) {
    return each_piece(address, bytes, [&](char* piece, size_t size) { next = std::copy_n(piece, size, next); });
  });
}
