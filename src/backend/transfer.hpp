// Filling and copying, in any space. Thread-safe; throws Error. The caller checks bounds.
//
// Without a stream, the bytes have arrived on return. With one, they arrive in the stream's order: record an Event
// to learn when. Work that involves no device memory waits for the stream and is then done at once.
#pragma once

#include <optional>

#include "backend/stream.hpp"

namespace tenure::backend {

struct Location {
  Space space;
  Address address = 0;
};

// A stream must belong to the device that is filled.
void fill(Location target, uint64_t bytes, uint8_t value, std::optional<Stream> stream = std::nullopt);

// A stream must belong to a device that takes part. Ranges may overlap on the host, but not on a device.
void copy(Location target, Location source, uint64_t bytes, std::optional<Stream> stream = std::nullopt);

}  // namespace tenure::backend
