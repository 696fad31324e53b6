#include "heap/device_blocks.hpp"

#include <unordered_map>

#include "buffer/spaces.hpp"
#include "heap/lock.hpp"
#include "lifetime/immortal.hpp"
#include "pool/misuse.hpp"
#include "pool/pools.hpp"

namespace tenure::heap {
namespace {

struct DeviceBlock {
  Account* account = nullptr;
  pool::Pool* pool = nullptr;
  lifetime::Space space{};
  uint64_t bytes = 0;
};

using Table = std::unordered_map<const void*, DeviceBlock>;
Table& table() { return lifetime::immortal<Table>(); }

// While it is zero, a foreign block costs no lock.
constinit std::atomic<uint64_t> blocks_served{0};

backend::Stream stream_of(const DeviceBlock& block, void* stream) {
  return {&buffer::device_of(block.space), static_cast<backend::cuda::StreamHandle>(stream)};
}

void give_back(const DeviceBlock& block, backend::Address address, void* stream_handle) {
  if (buffer::on_device(block.space)) {
    const backend::Stream stream = stream_of(block, stream_handle);
    block.pool->free(address, pool::Owner::kEngine, {&stream, 1});
  } else {
    block.pool->free(address, pool::Owner::kEngine);
  }
}

}  // namespace

void* allocate_device_block(Account& account, lifetime::Space space, const pool::Request& request) {
  pool::Pool& pool = pool::pool_for(buffer::to_backend(space));
  const DeviceBlock block{&account, &pool, space, pool.rounded(request.bytes)};
  const backend::Address address = pool.allocate(request);
  try {
    const std::lock_guard lock(tables_mutex);
    table().emplace(backend::to_pointer(address), block);
    ++blocks_served;
  } catch (const std::bad_alloc&) {
    give_back(block, address, request.stream ? request.stream->handle : nullptr);
    throw;
  }
  return backend::to_pointer(address);
}

bool free_device_block(void* block, void* stream) noexcept {
  if (!blocks_served) return false;
  std::unique_lock lock(tables_mutex);
  const auto entry = table().extract(block);
  lock.unlock();
  if (!entry) return false;
  try {
    give_back(entry.mapped(), backend::to_address(block), stream);
  } catch (const backend::Error& error) {
    if (error.fault != backend::Fault::kForked) pool::complain(error.what());
  } catch (const std::exception& error) {
    pool::complain(error.what());
  }
  entry.mapped().account->repay(entry.mapped().bytes);
  return true;
}

bool record_device_stream(void* block, void* stream) {
  std::unique_lock lock(tables_mutex);
  const auto entry = table().find(block);
  if (entry == table().end()) return false;
  const DeviceBlock found = entry->second;
  lock.unlock();
  found.pool->record_stream(backend::to_address(block), pool::Owner::kEngine, stream_of(found, stream));
  return true;
}

uint64_t device_blocks_served() { return blocks_served; }

}  // namespace tenure::heap
