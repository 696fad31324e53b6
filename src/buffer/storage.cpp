#include "buffer/storage.hpp"

#include <algorithm>
#include <mutex>

#include "base/text.hpp"
#include "buffer/traffic.hpp"
#include "lifetime/exhaustion.hpp"

namespace tenure::buffer {
namespace {

Side side_of(const lifetime::LeaseRequest& request) { return static_cast<Side>(request.variant & ~kOverwrites); }

// A block for an object that exists already, which is charged first.
Address take_charged(Handle object, Space space, uint64_t bytes, uint64_t alignment, uint32_t flags,
                     const Queue* queue) {
  return lifetime::with_recovery([&] {
    lifetime::charge_once(object, space, bytes, true);
    Address block = 0;
    try {
      block = take_block(space, bytes, alignment, flags, stream_of(queue));
    } catch (...) {
      lifetime::cancel_charge(object, bytes);
      throw;
    }
    if (block) return block;
    lifetime::cancel_charge(object, bytes);
    throw lifetime::Shortage{object, space, bytes};
  });
}

}  // namespace

bool Window::is_view() const { return storage != this; }

Encoding Window::encoding() const {
  return !is_view() && storage->encoded() ? storage->own_encoding() : Encoding{capacity};
}

bool Window::covered_by(uint64_t bytes) const { return storage && bytes == storage->capacity; }

void Window::begin_lease(const lifetime::LeaseRequest& request, lifetime::Lease& lease) {
  lease.bytes = request.writes ? capacity : encoding().bytes;
  if (!storage) return;
  const Storage::Grant grant = storage->begin({.writes = request.writes,
                                               .replaces = (request.variant & kOverwrites) && covered_by(capacity),
                                               .side = side_of(request),
                                               .queue = QueueWatcher::queue_in(request)});
  lease.space = grant.space;
  lease.address = backend::to_pointer(grant.address + offset);
}

bool Window::end_lease(const lifetime::LeaseRequest& request, Handle) noexcept {
  end_lease_at(request, nullptr, nullptr);
  return true;
}

void Window::end_lease_at(const lifetime::LeaseRequest& request, const Queue* queue, const Mark& mark) const noexcept {
  if (storage) storage->end(storage->mirrored() && side_of(request) == Side::kHost, request.writes, queue, mark);
}

Storage::Storage(Spec spec, Address address, const Mark& ready)
    : Window(this, 0, spec.bytes),
      spec_(std::move(spec)),
      own_{address},
      zeroed_(spec_.flags & TENURE_ZEROED),
      encoding_{capacity} {
  note_work(spec_.home.get(), ready, true);
}

// The home stream's earlier work may still use a new block. This gives the block back if it fails.
Mark Storage::first_mark(Address block) const {
  try {
    return spec_.home && on_device(spec_.space) ? spec_.home->mark() : nullptr;
  } catch (...) {
    give_back(spec_.space, block);
    throw;
  }
}

void* Storage::acquire() {
  const Address block = take_block(spec_.space, capacity, spec_.alignment, spec_.flags, stream_of(spec_.home.get()));
  if (!block) return nullptr;
  note_work(spec_.home.get(), first_mark(block), true);
  own_.address = block;
  return backend::to_pointer(block);
}

void Storage::destroy() {
  if (host_.address) give_back(host_space(), host_.address);
  if (!borrowed() && !collected_) give_back(spec_.space, own_.address);
}

bool Storage::picks_host(const Use& use) const {
  if (!mirrored() || use.side < Side::kRatherHost) return mirrored() && use.side == Side::kHost;
  if (!host_.address || !host_.current) return false;
  if (use.writes && host_.users != own_.users && (!host_.users || !own_.users)) return host_.users > 0;
  if (use.replaces) return false;
  return !own_.current || (use.side == Side::kRatherHost && !use.writes);
}

void Storage::check_usable(const Use& use, bool host_side) const {
  if (collected_) fail(TENURE_COLLECTED, "the buffer's memory was collected; restore it before you use it");
  const Copy& other = host_side ? own_ : host_;
  if (!other.writers && !(use.writes && other.users)) return;
  fail(TENURE_BUSY,
       strf("the mirror's {} side cannot be {} while its {} side is leased for {}", host_side ? "host" : "device",
            use.writes ? "written" : "read", host_side ? "device" : "host", other.writers ? "writing" : "reading"));
}

// A stream is made to wait. For the calling thread, it returns what to wait for, outside the lock.
Mark Storage::order_after_earlier_work(bool writes, const Queue* queue) {
  std::erase_if(work_, [](const Work& work) { return work.mark.expired(); });
  for (const Work& work : work_) {
    if ((queue && work.queue == queue->number()) || (!writes && !work.writes)) continue;
    Mark mark = work.mark.lock();
    if (!mark || mark->done()) continue;
    if (!queue) return mark;
    queue->stream().wait_for(*mark);
  }
  return nullptr;
}

void Storage::note_work(const Queue* queue, const Mark& mark, bool writes) noexcept {
  if (!mark) return;
  Work work{queue->number(), mark, lives_on(*queue) ? mark : nullptr, writes, !own_.users && !host_.users};
  for (Work& known : work_) {
    if (known.queue != work.queue || !known.alone) continue;
    work.writes |= known.writes;
    known = std::move(work);
    return;
  }
  const auto running =
      std::ranges::find_if(work_, [](const Work& known) { return !known.kept || !known.kept->done(); });
  work_.erase(work_.begin(), running);
  try {
    work_.push_back(std::move(work));
  } catch (const std::bad_alloc&) {
    backend::call_if_usable(mark->device(), [&](const auto&) { mark->wait(); });
  }
}

// Outside the lock, since making room can run the host's destructors and callbacks.
void Storage::add_host_side(bool zeroed) {
  const Address block =
      take_charged(spec_.host_account, host_space(), capacity, spec_.alignment, zeroed ? TENURE_ZEROED : 0, nullptr);
  std::unique_lock lock(lock_);
  if (!host_.address && !collected_) {
    host_.address = block;
    return;
  }
  lock.unlock();
  give_block(host_space(), block);
  lifetime::charge_less(spec_.host_account, capacity);
}

Storage::Grant Storage::begin(const Use& use) {
  if (on_device(spec_.space)) device_of(spec_.space).check_usable();
  for (;;) {
    std::unique_lock lock(lock_);
    const bool host_side = picks_host(use);
    check_usable(use, host_side);
    Copy& side = host_side ? host_ : own_;
    Copy& other = host_side ? own_ : host_;
    if (host_side && !side.address) {
      const bool zeroed = zeroed_ && side.current;
      lock.unlock();
      add_host_side(zeroed);
      continue;
    }
    const bool refreshes = !side.current && !use.replaces;
    if (const Mark earlier = order_after_earlier_work(use.writes || refreshes, use.queue)) {
      lock.unlock();
      earlier->wait();
      continue;
    }
    const Grant grant{host_side ? host_space() : spec_.space, side.address, host_side, !side.current && use.replaces};
    if (refreshes) {
      const backend::Location source{to_backend(host_side ? spec_.space : host_space()), other.address};
      note_work(use.queue, transfer(grant.at(0), source, capacity, use.queue), true);
    }
    side.current = true;
    if (use.writes) other.current = false;
    ++side.users;
    side.writers += use.writes;
    return grant;
  }
}

void Storage::end(bool host_side, bool wrote, const Queue* queue, const Mark& mark) noexcept {
  const std::lock_guard lock(lock_);
  Copy& side = host_side ? host_ : own_;
  --side.users;
  side.writers -= wrote;
  note_work(queue, mark, wrote);
}

void Storage::take_back(const Grant& grant) noexcept {
  const std::lock_guard lock(lock_);
  if (!grant.left_stale || (grant.host_side ? host_ : own_).users > 1) return;
  host_.current = !grant.host_side;
  own_.current = grant.host_side;
}

Encoding Storage::own_encoding() {
  const std::lock_guard lock(lock_);
  return encoding_;
}

void Storage::set_encoding(const Encoding& encoding) {
  const std::lock_guard lock(lock_);
  encoding_ = encoding;
}

uint32_t Storage::info_flags() {
  const std::lock_guard lock(lock_);
  uint32_t flags = spec_.flags & (TENURE_MIRRORED | TENURE_PINNED_MIRROR | TENURE_ENCODED);
  if (collected_) return flags | TENURE_IS_COLLECTED;
  if (mirrored() && own_.current) flags |= TENURE_DEVICE_IS_CURRENT;
  if (host_.address) flags |= TENURE_HAS_HOST_SIDE | (host_.current ? TENURE_HOST_IS_CURRENT : 0);
  return flags;
}

uint64_t Storage::collect(Handle self) {
  std::unique_lock lock(lock_);
  if (collected_) return 0;
  if (own_.users || host_.users) fail(TENURE_BUSY, "the buffer cannot be collected while it is leased");
  const Address own = std::exchange(own_, {}).address;
  const Address host = std::exchange(host_, {}).address;
  collected_ = true;
  zeroed_ = false;
  work_.clear();
  lock.unlock();
  give_back(spec_.space, own);
  lifetime::charge_less(self, capacity);
  if (!host) return capacity;
  give_back(host_space(), host);
  lifetime::charge_less(spec_.host_account, capacity);
  return 2 * capacity;
}

void Storage::restore(Handle self) {
  if (!(info_flags() & TENURE_IS_COLLECTED)) return;
  if (spec_.home) spec_.home->refuse_if_captured();
  const Address block =
      take_charged(self, spec_.space, capacity, spec_.alignment, spec_.flags & TENURE_LONG_LIVED, spec_.home.get());
  Mark ready;
  try {
    ready = first_mark(block);
  } catch (...) {
    lifetime::charge_less(self, capacity);
    throw;
  }
  std::unique_lock lock(lock_);
  if (std::exchange(collected_, false)) {
    own_.address = block;
    return note_work(spec_.home.get(), ready, true);
  }
  lock.unlock();
  give_back(spec_.space, block);
  lifetime::charge_less(self, capacity);
}

}  // namespace tenure::buffer
