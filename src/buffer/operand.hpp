// A buffer of any kind, for the length of one call.
#pragma once

#include "buffer/keep_alive.hpp"
#include "buffer/storage.hpp"
#include "buffer/stream_lease.hpp"

namespace tenure::buffer {

// Making it changes nothing, so a call can check all its arguments before it `open`s any.
class Operand {
 public:
  // Refuses an object that is no buffer.
  explicit Operand(Handle buffer, const QueuePtr& queue = nullptr, StackId site = StackId::kUnknown);
  ~Operand();

  Space space() const { return alive_->space; }
  Window* window() const { return window_; }
  Storage* storage() const { return window_ ? window_->storage : nullptr; }
  // Null for a view too.
  Storage* own_storage() const { return window_ && !window_->is_view() ? window_->storage : nullptr; }
  // Only without a storage.
  Address address() const { return backend::to_address(alive_->address); }
  uint64_t capacity() const { return window_ ? window_->capacity : alive_->bytes; }
  Encoding encoding() const { return window_ ? window_->encoding() : Encoding{alive_->bytes}; }

  // Refuses a range that goes past `limit`. `action` is such as "read".
  void check_range(const char* action, uint64_t offset, uint64_t bytes, uint64_t limit) const;

  // At most once. Unless `finish` follows, the call is taken to have written nothing.
  backend::Location open(Use use, uint64_t offset);
  bool opened_host_side() const { return grant_ && grant_->host_side; }
  void finish(Mark end);

 private:
  Operand(Handle buffer, const Queue* queue, const StreamLease::Made& made);

  Handle handle_;
  const Queue* queue_;
  StreamLease* watcher_;
  KeepAlive alive_;
  Window* window_;
  std::optional<Storage::Grant> grant_;
  bool writes_ = false;
  bool finished_ = false;
  Mark end_;
};

}  // namespace tenure::buffer
