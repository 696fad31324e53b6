// Filling, copying, reading and writing buffers. include/tenure/buffer.h states the rules.
#pragma once

#include "buffer/queue.hpp"

namespace tenure::buffer {

struct CopyRange {
  uint64_t target_offset, source_offset, bytes;
};

// `site` is that of the leases which queued work keeps.
void fill(Handle buffer, uint8_t value, const QueuePtr& queue, StackId site);
// Without a range, the whole source.
void copy(Handle target, Handle source, std::optional<CopyRange> range, const QueuePtr& queue, StackId site);
void write(Handle buffer, uint64_t offset, const void* data, uint64_t bytes);
void read(Handle buffer, uint64_t offset, void* data, uint64_t bytes);

}  // namespace tenure::buffer
