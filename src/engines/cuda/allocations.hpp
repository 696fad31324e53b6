// The driver's allocations, which can end in more ways than by a free.
#pragma once

#include <map>
#include <memory>

#include "base/units.hpp"
#include "engines/cuda/queries.hpp"
#include "hook/locked_source.hpp"

namespace tenure::engines::cuda {

// All that the program has given back to the driver on a device so far. It takes no lock.
uint64_t bytes_given_back(int device);

class Allocations final : public hook::DeviceSource {
 public:
  struct Block {
    int device = 0;
    uint64_t bytes = 0;
    const void* context = nullptr;  // null for memory that outlives its context
    void* pool = nullptr;           // for stream-ordered memory
    bool is_on_device = true;
  };

  // `key` is the block's in the ledger.
  void add(const void* key, const Object& object, const Block& block);
  void remove(const void* key);
  void context_destroyed(const void* context);
  // The primary context's memory is gone. The device may have other contexts, so the driver is asked what is left.
  void primary_context_ended(Driver driver, int device);
  // Of the block that has this address.
  std::optional<int> device_at(Pointer address);

  // Physical memory lives until its handle is released and its last mapping is gone; ggml releases at once.
  void created(Allocation handle, const Object& object, std::optional<int> device);
  void retained(Allocation handle, Pointer address);
  void released(Allocation handle);
  void mapped(Pointer address, Allocation handle);
  void unmapped(Pointer address, uint64_t bytes);

  // Asks for the device's size and use, at most once a second.
  void measure_device(Driver driver, int device);
  // Asks what a pool has reserved. Unless `has_changed`, only if it must have grown, or after a second.
  void measure_pool(Driver driver, void* pool, bool has_changed);
  void pool_destroyed(void* pool);

  void forget() override;
  void contribute(record::Snapshot& snapshot) override;

 private:
  // Its own address is its key in the ledger, since the driver reuses handles.
  struct Physical {
    std::optional<int> device;
    uint64_t bytes = 0;
    int references = 1;
    ~Physical();
  };
  struct Usage {
    Clock::time_point asked;
    record::Reading reading;
  };
  struct Pool {
    int device = 0;
    StackId stack = StackId::kUnknown;  // of its first block
    uint64_t used = 0;
    uint64_t reserved = 0;
    uint64_t threshold = 0;
    Clock::time_point asked;

    // Whatever is above the threshold goes at the next synchronisation, which is not seen.
    uint64_t idle() const { return std::max(used, std::min(reserved, threshold)) - used; }
  };
  using Blocks = std::map<hook::Hidden, Block>;

  Blocks::iterator erase(Blocks::iterator block);

  Blocks blocks_;
  std::map<Allocation, std::shared_ptr<Physical>> handles_;
  std::map<hook::Hidden, std::shared_ptr<Physical>> mappings_;
  std::map<int, Usage> usage_;
  std::map<void*, Pool> pools_;
};

}  // namespace tenure::engines::cuda
