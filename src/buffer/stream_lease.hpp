// Makes a lease on any object last until its stream's work has ended.
#pragma once

#include "buffer/pending.hpp"

namespace tenure::buffer {

// It deletes itself when the lease is released.
class StreamLease final : public QueueWatcher {
 public:
  struct Made {
    lifetime::Lease lease;
    StreamLease* watcher;  // null without a queue
  };
  static Made take(Handle object, lifetime::LeaseRequest request, QueuePtr queue);

  StreamLease(Handle object, QueuePtr queue) : QueueWatcher(std::move(queue)), object_(object) {}

  // For tenure's own work, whose end is known: the release then records no event.
  void ends_at(Mark mark) { end_ = std::move(mark); }

  bool end_lease(const lifetime::LeaseRequest& request, Handle lease, lifetime::Payload* payload) noexcept override;

 private:
  // False if nobody can tell when the work ends.
  bool find_end() noexcept;

  Handle object_;
  Extent memory_;
  std::optional<Mark> end_;
};

}  // namespace tenure::buffer
