// Notices misuse of engine objects. Under `tenure run --guard` it also makes that harmless. Nothing here throws: where
// memory is short, an object goes unguarded.
#pragma once

#include <array>
#include <vector>

#include "hook/destroy.hpp"
#include "hook/misuse.hpp"

namespace tenure::hook {

bool guarding() noexcept;

// Takes the object out of the ledger and calls `destroy`. Under the guard, a second release is dropped, and one
// during a use is put off until that ends.
void release_once(const record::Type& type, void* object, const Destroy& destroy);

// A new object has this address, so it no longer stands for a released one.
void forget_release(const void* address) noexcept;

// The release of `parent` is put off for as long as `object` lives. The caller has the parent among its `Uses`.
void guard_parent(const void* object, const void* parent) noexcept;
// `part` has a handle of its own, but ends with `object`. A use of it is a use of the object.
void guard_part(const void* object, void* part) noexcept;

// The objects that one call uses. It does nothing without the guard.
class Uses {
 public:
  Uses() = default;
  Uses(Uses&& other) noexcept;
  ~Uses() { end(); }

  // A released parent stays whole for its children, which may hand it out, so it can still be used.
  void add(const void* object) noexcept {
    if (object && guarding()) begin(object, false);
  }
  // For a call that gives it another child, which a released one must not get.
  void add_parent(const void* object) noexcept {
    if (object && guarding()) begin(object, true);
  }

  // One of them was released, so the call must fail without entering the engine.
  bool refused() const { return refused_; }

  void end() noexcept;

 private:
  void begin(const void* object, bool as_parent) noexcept;

  std::array<const void*, 4> first_{};
  size_t first_count_ = 0;
  std::vector<const void*> rest_;
  bool refused_ = false;
};

}  // namespace tenure::hook
