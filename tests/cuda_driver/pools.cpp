// Stream-ordered pools.
#include <algorithm>

#include "cuda_driver/state.hpp"

namespace test_cuda {
namespace {

// Gives its device back what it has idle, down to `kept` in all.
void trim(Pool& pool, uint64_t kept) {
  const uint64_t idle = std::min(pool.idle, kept - std::min(kept, pool.used));
  state().devices[pool.device].used -= pool.idle - idle;
  pool.idle = idle;
}

CUmemoryPool default_pool_of(int device) {
  auto* const handle = reinterpret_cast<CUmemoryPool>(static_cast<intptr_t>(device) + 1);
  state().pools.try_emplace(handle, Pool{device});
  return handle;
}

// A pool's memory belongs to no context, and outlives a reset.
CUresult allocate(CUdeviceptr* address, size_t bytes, CUmemoryPool handle) {
  Pool& pool = state().pools.at(handle);
  trim(pool, pool.used + pool.idle - std::min<uint64_t>(pool.idle, bytes));
  if (const CUresult result = allocate_plain(address, bytes, pool.device)) return result;
  state().mappings.at(*address).context = kHost;
  state().mappings.at(*address).pool = handle;
  pool.used += bytes;
  return CUDA_SUCCESS;
}

bool give_back(CUdeviceptr address) {
  const Mapping* mapping = mapping_at(address);
  if (const auto pool = state().pools.find(mapping ? mapping->pool : nullptr); pool != state().pools.end()) {
    pool->second.used -= mapping->bytes;
    pool->second.idle += mapping->bytes;
    state().devices[pool->second.device].used += mapping->bytes;
  }
  return release(address, Kind::kPlain) == CUDA_SUCCESS;
}

}  // namespace

void trim_pools(int device) {
  for (auto& [handle, pool] : state().pools) {
    if (pool.device == device) trim(pool, pool.threshold);
  }
}

}  // namespace test_cuda

using namespace test_cuda;

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  ENTER(kContext);
  REQUIRE(queue_of(stream));
  return allocate(address, bytes, default_pool_of(queue_of(stream)->device));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  ENTER(kContext);
  REQUIRE(queue_of(stream) && state().pools.contains(pool));
  return allocate(address, bytes, pool);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  ENTER(kContext);
  REQUIRE(state().mappings.contains(address));
  return enqueue(stream, [address] { return give_back(address); });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  ENTER(kInit);
  REQUIRE(is_device(device));
  *pool = default_pool_of(device);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  ENTER(kInit);
  REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && is_device(properties->location.id));
  *pool = reinterpret_cast<CUmemoryPool>(++state().last_id << 16);
  state().pools.emplace(*pool, Pool{properties->location.id});
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  ENTER(kInit);
  REQUIRE(state().pools.contains(pool) && pool != default_pool_of(state().pools.at(pool).device));
  trim(state().pools.at(pool), 0);
  state().pools.erase(pool);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  ENTER(kInit);
  REQUIRE(state().pools.contains(pool) && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  state().pools.at(pool).threshold = *static_cast<uint64_t*>(value);
  return CUDA_SUCCESS;
}

// The real one may be allowed during a capture. This one is not.
CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  ENTER(kNoCapture);
  REQUIRE(state().pools.contains(handle));
  REQUIRE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD || attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
  const Pool& pool = state().pools.at(handle);
  *static_cast<uint64_t*>(value) =
      attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? pool.threshold : pool.used + pool.idle;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept) {
  ENTER(kInit);
  REQUIRE(state().pools.contains(pool));
  trim(state().pools.at(pool), kept);
  return CUDA_SUCCESS;
}
