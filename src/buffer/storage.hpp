// The payloads of buffers that are not plain. A plain buffer has none, which keeps it fast.
#pragma once

#include <vector>

#include "backend/transfer.hpp"
#include "buffer/lock.hpp"
#include "buffer/queue.hpp"

namespace tenure::buffer {

// The last two leave the choice to a mirror, which takes a side that needs no refresh.
enum class Side : uint8_t {
  kOwn = TENURE_OWN_SIDE,
  kHost = TENURE_HOST_SIDE,
  kDevice = TENURE_DEVICE_SIDE,
  kRatherHost,
  kRatherDevice,
};

struct Use {
  bool writes = false;
  bool replaces = false;  // the earlier contents do not matter
  Side side = Side::kOwn;
  const Queue* queue = nullptr;
};

// For LeaseRequest::variant: a Side, and this.
inline constexpr uint8_t kOverwrites = 0x80;

struct Encoding {
  uint64_t bytes = 0;
  uint64_t decoded_bytes = 0;
  uint64_t tag = 0;
};

class Storage;

// A range of a Storage or, without one, of a plain buffer. By itself it is a view.
class Window : public lifetime::Payload {
 public:
  Window(Storage* over, uint64_t start, uint64_t length) : storage(over), offset(start), capacity(length) {
    watches_leases = true;
  }

  bool is_view() const;
  Encoding encoding() const;
  // Whether a write of `bytes` leaves nothing of the storage's contents.
  bool covered_by(uint64_t bytes) const;

  void begin_lease(const lifetime::LeaseRequest& request, lifetime::Lease& lease) override;
  bool end_lease(const lifetime::LeaseRequest& request, Handle lease) noexcept override;
  void end_lease_at(const lifetime::LeaseRequest& request, const Queue* queue, const Mark& mark) const noexcept;

  Storage* const storage;  // lives at least as long, since a view retains its base
  const uint64_t offset;
  const uint64_t capacity;
};

// Memory with a state: which side is current, what queued work uses it, its length, whether it is collected.
class Storage : public Window {
 public:
  struct Spec {
    Space space = Space::kHost;
    uint64_t bytes = 0;
    uint64_t alignment = 0;
    uint32_t flags = 0;
    // The block is taken and given back in this stream's order, so leases on that stream need not outlast their
    // release.
    QueuePtr home;
    Handle host_account = Handle::kNull;  // the object that a mirror's host side is charged to
    bool borrowed = false;                // the memory is not ours to free
  };

  struct Grant {
    Space space;
    Address address;
    bool host_side;
    bool left_stale;  // the use promised to replace the contents

    backend::Location at(uint64_t offset) const { return {to_backend(space), address + offset}; }
  };

  // Without an address, `acquire` gets one. Nothing uses it before `ready`.
  explicit Storage(Spec spec, Address address = 0, const Mark& ready = nullptr);

  void* acquire() override;
  void destroy() override;

  bool mirrored() const { return spec_.flags & TENURE_MIRRORED; }
  bool encoded() const { return spec_.flags & TENURE_ENCODED; }
  bool lives_on(const Queue& queue) const { return spec_.home.get() == &queue; }
  bool borrowed() const { return spec_.borrowed; }

  // Makes a side ready: at once, or in the order of the use's stream. Each needs an `end`.
  Grant begin(const Use& use);
  // The use's work ends at `mark`.
  void end(bool host_side, bool wrote, const Queue* queue, const Mark& mark) noexcept;
  // Before `end`, for a use that wrote nothing after all.
  void take_back(const Grant& grant) noexcept;

  Encoding own_encoding();
  void set_encoding(const Encoding& encoding);
  uint32_t info_flags();

  // `self` is this payload's object. Returns the bytes that were freed.
  uint64_t collect(Handle self);
  void restore(Handle self);

 private:
  struct Copy {
    Address address = 0;
    bool current = true;  // both are, until the first write
    uint32_t users = 0;
    uint32_t writers = 0;
  };
  struct Work {
    uint64_t queue;
    // An event keeps its context, so the storage does not keep one that the work's lease has until it is done.
    std::weak_ptr<const backend::Event> mark;
    Mark kept;  // on the home stream, no lease does
    bool writes;
    bool alone;  // no other use was open, so the stream's next mark is a later one and can replace it
  };

  Space host_space() const { return spec_.flags & TENURE_PINNED_MIRROR ? Space::kPinned : Space::kHost; }
  bool picks_host(const Use& use) const;
  void check_usable(const Use& use, bool host_side) const;
  Mark order_after_earlier_work(bool writes, const Queue* queue);
  void note_work(const Queue* queue, const Mark& mark, bool writes) noexcept;
  void add_host_side(bool zeroed);
  void give_back(Space space, Address block) const noexcept { give_block(space, block, stream_of(spec_.home.get())); }
  Mark first_mark(Address block) const;

  const Spec spec_;
  Lock lock_;
  Copy own_;
  Copy host_;
  bool collected_ = false;
  bool zeroed_;  // while nothing has been written
  Encoding encoding_;
  std::vector<Work> work_;
};

}  // namespace tenure::buffer
