// Replays a trace on one stream of cuda:0, through the pool and the driver's own allocators. Usage: bench-gpu TRACE
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>

#include "pool/pools.hpp"
#include "pool/trace.hpp"

namespace tenure::bench {
namespace {

using backend::Address;
using backend::CudaDevice;

constexpr int kNoGpu = 3;

struct Contender {
  const char* name;
  std::function<Address(uint64_t)> allocate;
  std::function<void(Address)> free;
};

// Null in a driver that is too old.
#define DRIVER_FUNCTION(name) reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

void check(unsigned result) {
  if (result != CUDA_SUCCESS) throw InputError(backend::cuda::driver().describe(backend::cuda::Result{result}));
}

// Memory is read from the driver, in a first pass that is not timed.
void measure(const Contender& contender, const Trace& trace, const backend::Stream& stream) {
  std::vector<Address> blocks(trace.slots);
  const uint64_t free_before = stream.device->free_bytes();
  uint64_t least_free = free_before;
  const auto replay = [&](bool watch) {
    const auto start = Clock::now();
    for (const Trace::Step& step : trace.steps) {
      if (step.frees) {
        contender.free(blocks[step.slot]);
      } else {
        blocks[step.slot] = contender.allocate(std::max<uint64_t>(step.bytes, 1));
        if (watch) least_free = std::min(least_free, stream.device->free_bytes());
      }
    }
    stream.synchronize();
    return to_seconds(Clock::now() - start);
  };
  replay(true);
  const double seconds = std::min({replay(false), replay(false), replay(false)});
  std::printf("%-28s%14.0f%14.2f\n", contender.name, seconds * 1e9 / static_cast<double>(trace.pairs()),
              static_cast<double>(free_before - least_free) / static_cast<double>(trace.peak_bytes));
}

void measure_driver_pool(const Trace& trace, const backend::Stream& stream) {
  const auto allocate = DRIVER_FUNCTION(cuMemAllocAsync);
  const auto free = DRIVER_FUNCTION(cuMemFreeAsync);
  CUmemoryPool pool = nullptr;
  if (!allocate || DRIVER_FUNCTION(cuDeviceGetDefaultMemPool)(&pool, stream.device->handle()) != CUDA_SUCCESS) {
    std::puts("cuMemAllocAsync: not on this driver or device");
    return;
  }
  // By default it gives everything back at each synchronisation, which nobody who cares for speed would keep.
  cuuint64_t keep_all = UINT64_MAX;
  check(DRIVER_FUNCTION(cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
  const auto take = [&](uint64_t bytes) {
    CUdeviceptr block = 0;
    check(allocate(&block, bytes, stream.handle));
    return block;
  };
  measure({"cuMemAllocAsync", take, [&](Address block) { check(free(block, stream.handle)); }}, trace, stream);
}

void compare(const Trace& trace) {
  CudaDevice& device = CudaDevice::get(0);
  const backend::OwnedStream owned(device);
  const backend::Stream stream = owned.get();
  const CudaDevice::Call call(device);
  std::printf("%-28s%14s%14s\n", device.describe().name.c_str(), "ns per pair", "peak / live");

  pool::Pool& pool = pool::pool_for(device.space());
  measure({"tenure", [&](uint64_t bytes) { return pool.allocate({.bytes = bytes, .stream = stream}); },
           [&](Address block) { pool.free(block, pool::Owner::kBuffer, {&stream, 1}); }},
          trace, stream);
  pool.trim();

  const auto take = [&](uint64_t bytes) {
    backend::cuda::Pointer block = 0;
    check(call->allocate(&block, bytes));
    return block;
  };
  measure({"cuMemAlloc", take, [&](Address block) { check(call->free(block)); }}, trace, stream);
  measure_driver_pool(trace, stream);
}

}  // namespace
}  // namespace tenure::bench

int main(int count, char** arguments) {
  using namespace tenure;
  try {
    if (count != 2) throw InputError("usage: bench-gpu TRACE");
    bench::compare(bench::read_trace(arguments[1]));
  } catch (const backend::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return error.fault == backend::Fault::kNoDriver || error.fault == backend::Fault::kNoDevice ? bench::kNoGpu : 1;
  } catch (const InputError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
