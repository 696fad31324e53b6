// The driver's allocations, which can end in more ways than by a free.
#pragma once

#include <map>
#include <memory>

#include "base/units.hpp"
#include "engines/cuda/abi.hpp"
#include "engines/hooking.hpp"
#include "hook/locked_source.hpp"

namespace tenure::engines::cuda {

class Allocations final : public hook::LockedSource {
 public:
  // `context` is null for memory that outlives its context.
  void add(Pointer address, const Object& object, const void* context, int device);
  void remove(Pointer address);
  void context_destroyed(const void* context);
  // The addresses that belong to some context of the device, pinned ones too.
  std::vector<Pointer> in_contexts_of(int device);

  // Physical memory lives until its handle is released and its last mapping is gone; ggml releases at once.
  void created(Allocation handle, const Object& object);
  void retained(Allocation handle, Pointer address);
  void released(Allocation handle);
  void mapped(Pointer address, Allocation handle);
  void unmapped(Pointer address, uint64_t bytes);

  // True at most once a second for each space.
  bool wants_usage(const std::string& space);
  void set_usage(const std::string& space, uint64_t used, uint64_t total);

  void forget() override;
  void contribute(record::Snapshot& snapshot) override;

 private:
  struct Plain {
    const void* context;
    int device;
  };
  // Its own address is its key in the ledger, since the driver reuses handles.
  struct Physical {
    int references = 1;
    ~Physical() { releasing(this); }
  };
  struct Usage {
    Clock::time_point asked;
    record::Reading reading;
  };

  std::map<Pointer, Plain> plain_;
  std::map<Allocation, std::shared_ptr<Physical>> handles_;
  std::map<Pointer, std::shared_ptr<Physical>> mappings_;
  std::map<std::string, Usage> usage_;
};

}  // namespace tenure::engines::cuda
