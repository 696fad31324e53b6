#include "buffer/stream_lease.hpp"

#include "buffer/storage.hpp"

namespace tenure::buffer {

StreamLease::Made StreamLease::take(Handle object, lifetime::LeaseRequest request, QueuePtr queue) {
  if (!queue) return {lifetime::lease(object, request), nullptr};
  request.stream = static_cast<lifetime::Stream>(backend::to_address(queue->stream().handle));
  auto watcher = std::make_unique<StreamLease>(object, std::move(queue));
  request.watcher = watcher.get();
  const lifetime::Lease lease = lifetime::lease(object, request);
  const auto* window = dynamic_cast<Window*>(lease.payload);
  watcher->memory_ = {backend::to_address(lease.address), window ? window->capacity : lease.bytes};
  return {lease, watcher.release()};
}

bool StreamLease::find_end() noexcept {
  const backend::Stream& stream = queue_->stream();
  try {
    if (end_) return true;
    // A capture began under the lease, and its graph may use the memory at any later time.
    if (!stream.identity()) return false;
    try {
      end_ = queue_->mark();
    } catch (const std::exception&) {
      stream.synchronize();
    }
    return true;
  } catch (const std::exception&) {
    return !stream.device->usable();
  }
}

bool StreamLease::end_lease(const lifetime::LeaseRequest& request, Handle lease, lifetime::Payload* payload) noexcept {
  const std::unique_ptr<StreamLease> self(this);
  const bool known = find_end();
  const Mark end = end_.value_or(nullptr);
  const auto* window = dynamic_cast<Window*>(payload);
  if (window && request.accesses) window->end_lease_at(request, queue_.get(), end);
  if (!known) {
    try {
      keep_lease_for_graphs(lease);
    } catch (const std::bad_alloc&) {  // then it lasts for good
    }
    return false;
  }
  if (!end || (window && window->storage && window->storage->lives_on(*queue_)) || end->done()) return true;
  try {
    finish_lease_after(*queue_, end, lease, object_, memory_);
    return false;
  } catch (const std::bad_alloc&) {
    backend::call_if_usable(end->device(), [&](const auto&) { end->wait(); });
    return end->done();
  }
}

}  // namespace tenure::buffer
