#include "buffer/operand.hpp"

#include "base/text.hpp"

namespace tenure::buffer {

Operand::Operand(Handle buffer, const QueuePtr& queue, StackId site)
    : Operand(buffer, queue.get(), StreamLease::take(buffer, {.site = site, .accesses = false}, queue)) {}

Operand::Operand(Handle buffer, const Queue* queue, const StreamLease::Made& made)
    : handle_(buffer), queue_(queue), watcher_(made.watcher), alive_(made.lease), window_(alive_.as<Window>()) {
  if (watcher_) watcher_->ends_at(nullptr);
  // An adopted object's address is no range of bytes, and a reservation has none.
  if (!window_ && (alive_->payload || !alive_->address)) fail(TENURE_WRONG_KIND, label_of(buffer) + " is not a buffer");
}

Operand::~Operand() {
  if (!grant_) return;
  if (!finished_) storage()->take_back(*grant_);
  storage()->end(grant_->host_side, writes_, queue_, end_);
}

void Operand::check_range(const char* action, uint64_t offset, uint64_t bytes, uint64_t limit) const {
  if (offset <= limit && bytes <= limit - offset) return;
  fail(TENURE_OUT_OF_RANGE, strf("cannot {} {} at offset {}: {} has {}", action, plural(bytes, "byte"),
                                 with_commas(offset), label_of(handle_), plural(limit, "byte")));
}

backend::Location Operand::open(Use use, uint64_t offset) {
  if (!storage()) return {to_backend(space()), address() + offset};
  use.queue = queue_;
  writes_ = use.writes;
  return grant_.emplace(storage()->begin(use)).at(window_->offset + offset);
}

void Operand::finish(Mark end) {
  finished_ = true;
  if (watcher_) watcher_->ends_at(end);
  end_ = std::move(end);
}

}  // namespace tenure::buffer
