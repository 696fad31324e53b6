// The process's one registry of scopes, objects and holds. include/tenure/core.h states the rules of each call.
// All of it is thread-safe, and fails by throwing Failure or std::bad_alloc.
#pragma once

#include <memory>
#include <string_view>

#include "base/units.hpp"
#include "lifetime/payload.hpp"

namespace tenure::lifetime {

Handle process_scope();
Handle create_scope(Handle owner, std::string_view name, StackId site = StackId::kUnknown);
void seal(Handle scope, bool sealed);
void set_budget(Handle scope, Space space, uint64_t bytes);

struct Usage {
  uint64_t live_count, live_bytes, peak_bytes, limit_bytes;
};
Usage usage(Handle scope, Space space);

struct ObjectSpec {
  Handle owner = Handle::kNull;
  uint64_t bytes = 0;  // what the budgets are charged
  Space space = Space::kHost;
  StackId site = StackId::kUnknown;
  std::string_view name;
  std::string_view type;  // empty for "buffer"
  Accuracy accuracy = Accuracy::kExact;
  bool derived = false;   // it joins the scope that `owner` is in, instead of becoming a part of `owner`
  bool acquires = false;  // its address comes from Payload::acquire
  void* address = nullptr;
  Handle base = Handle::kNull;  // retained from the start and for good, as by a view
  Handle reservation = Handle::kNull;
  bool keeper = false;  // it looks after its scope, as for a workspace: `close_members` spares it and its parts
};

inline constexpr uint64_t kMaxAlignment = uint64_t{2} << 20;
void check_size(uint64_t bytes);
void check_alignment(uint64_t alignment);
// A plain buffer, from the allocator of its space.
Handle allocate(const ObjectSpec& spec, uint64_t alignment = 0, uint32_t flags = 0);
// An object of a higher layer. After a failure the payload is deleted without its `destroy`.
Handle create(const ObjectSpec& spec, std::unique_ptr<Payload> payload);
Handle adopt(const ObjectSpec& spec, tenure_destructor destructor, void* context = nullptr,
             tenure_executor executor = nullptr);
Handle reserve(Handle owner, Space space, uint64_t bytes, StackId site = StackId::kUnknown);

// Change what an object from `create` is charged; `charge_more` recovers and reports as an allocation does. An
// allocator that hands out its own blocks keeps one such object, and calls these in large steps. Refunds work while it
// is held.
void charge_more(Handle object, uint64_t bytes);
void charge_less(Handle object, uint64_t bytes);
// For a caller with a recovery of its own. `charge_once` throws Shortage. `cancel_charge` is for when the system then
// refused the memory: it leaves no trace in the peaks.
void charge_once(Handle object, Space space, uint64_t bytes, bool even_if_held = false);
void cancel_charge(Handle object, uint64_t bytes);

// Null if anything but the caller's one lease holds the object. Otherwise it returns its payload; a
// plain buffer gets `payload`, which takes over its block.
Payload* claim(Handle object, std::unique_ptr<Payload> payload);
// The keeper of the scope that `owner` is, or (unless `scope_only`) is in. Null if there is none.
Handle keeper_of(Handle owner, bool scope_only);

void move(Handle handle, Handle owner);

void retain(Handle holder, Handle target);
void unretain(Handle holder, Handle target);

Lease lease(Handle object, const LeaseRequest& request = {});
// TENURE_OK or TENURE_ALREADY_CLOSED.
tenure_status release(Handle lease);
// Ends a lease that Payload::end_lease kept. It runs destructors, so a stream's callback must post it to the reaper.
void finish_lease(Handle lease);

// TENURE_RELEASED, TENURE_HELD or TENURE_ALREADY_CLOSED. Like every call that runs destructors, it throws
// TENURE_DESTRUCTOR_FAILED only after it has taken full effect.
tenure_status close(Handle handle);
// Closes what `owner` owns and leaves it open, as a workspace does each cycle. TENURE_RELEASED or TENURE_HELD.
tenure_status close_members(Handle owner);
void unload(Handle handle, Duration timeout);
void run_destructor(Handle object);
void abandon(Handle handle);

Report why(Handle handle);
Report list(Handle owner);
Report describe(Handle handle);
uint32_t state_of(Handle handle);
Handle scope_of(Handle handle);

}  // namespace tenure::lifetime
