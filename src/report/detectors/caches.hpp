#pragma once

#include <algorithm>

#include "base/units.hpp"
#include "record/snapshot.hpp"

namespace tenure::report {

// The free bytes of a cache that have been in use. An arena reserves more than it needs, and
// the pages that it never handed out take no memory; on a device every reserved byte does.
inline uint64_t idle_bytes(const record::SeriesKey& key, const record::Reading& cache) {
  const bool lazy = key.space == "host" && cache.peak_bytes != 0;
  const uint64_t touched = lazy ? std::min(cache.bytes, cache.peak_bytes) : cache.bytes;
  return touched - std::min(touched, cache.used_bytes);
}

inline bool worth_reporting(uint64_t idle, uint64_t resident) { return idle >= 32 * kMiB && idle >= resident / 10; }

}  // namespace tenure::report
