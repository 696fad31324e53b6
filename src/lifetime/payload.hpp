// Objects whose storage and lease behaviour someone else supplies: adopted objects, views, mirrors, workspaces.
#pragma once

#include "lifetime/types.hpp"

namespace tenure::lifetime {

class LeaseWatcher;
class Payload;

struct LeaseRequest {
  StackId site = StackId::kUnknown;
  bool writes = true;
  // False for a lease that only keeps the object alive during a call: it skips begin_lease and end_lease.
  bool accesses = true;
  uint8_t variant = 0;  // for the payload to interpret, such as the side of a mirror
  Stream stream = Stream::kNone;
  LeaseWatcher* watcher = nullptr;
};

struct Lease {
  Handle handle = Handle::kNull;
  void* address = nullptr;
  uint64_t bytes = 0;
  Space space = Space::kHost;
  Payload* payload = nullptr;  // null for a plain buffer; valid while the lease lasts
};

// Hears of one lease's release instead of the payload, on an object of any kind. See Payload::end_lease.
class LeaseWatcher {
 public:
  virtual bool end_lease(const LeaseRequest& request, Handle lease, Payload* payload) noexcept = 0;

 protected:
  ~LeaseWatcher() = default;
};

// Every virtual is called outside all locks, possibly from several threads at once, and may call this layer.
class Payload {
 public:
  virtual ~Payload() = default;

  // If the object was made with `acquires`: gets its storage, after the budget is charged. Null means that there is
  // no memory, and it may be asked again after a trim.
  virtual void* acquire() { return nullptr; }

  // Runs once, if the object came to be; but not for the parent's device memory in a forked child, where the payload
  // is not deleted either. An exception is recorded as a failed destructor.
  virtual void destroy() {}

  // If `watches_leases`: may change what the lease gives, or throw a Failure to refuse it.
  virtual void begin_lease(const LeaseRequest& /*request*/, Lease& /*lease*/) {}
  // Returning false keeps the hold, such as for a stream's work, until someone calls finish_lease(lease).
  virtual bool end_lease(const LeaseRequest& /*request*/, Handle /*lease*/) noexcept { return true; }

  // Set these before the object is made.
  bool watches_leases = false;
  tenure_executor executor = nullptr;
  void* context = nullptr;
};

// For Payload::destroy. The destructor may be null.
void call_destructor(tenure_destructor destructor, void* pointer, void* context);

}  // namespace tenure::lifetime
