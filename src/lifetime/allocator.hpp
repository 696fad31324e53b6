// Where the bytes of plain buffers come from. The layer above installs one allocator for each space.
#pragma once

#include <optional>

#include "lifetime/types.hpp"

namespace tenure::lifetime {

// Thread-safe, and lives as long as the process. It is called outside every lock.
class Allocator {
 public:
  // Null when there is no memory; a Failure for any other cause. `bytes` may be zero. `flags` are TENURE_ZEROED and
  // TENURE_LONG_LIVED.
  virtual void* allocate(uint64_t bytes, uint64_t alignment, uint32_t flags) = 0;
  virtual void deallocate(void* block, uint64_t bytes) noexcept = 0;
  // Gives cached memory back to the system.
  virtual void trim() noexcept = 0;
  virtual uint64_t cached_bytes() const noexcept { return 0; }
  // What a device's driver says is free now.
  virtual std::optional<uint64_t> free_bytes() const noexcept { return std::nullopt; }

 protected:
  ~Allocator() = default;
};

// Until this is called, the host has malloc and other spaces have nothing. Earlier blocks go back where they came from.
void set_allocator(Space space, Allocator& allocator);

// For spaces that are opened at their first use: `provide` returns the allocator or throws a Failure that says why
// there is none. Racing first uses may each call it.
void set_allocator_provider(Allocator& (*provide)(Space space));

Allocator& allocator_for(Space space);

// These leave a space without an allocator alone. Trimming the host trims malloc too, which engines use.
void trim(Space space);
uint64_t cached_bytes(Space space);
std::optional<uint64_t> free_bytes(Space space);

}  // namespace tenure::lifetime
