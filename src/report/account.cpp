// Splits resident memory into parts, so that no byte counts twice.
#include "report/caches.hpp"
#include "report/detectors.hpp"

namespace tenure::report {

void draw_up_account(Inquiry& inquiry) {
  uint64_t objects = 0;
  uint64_t in_use_in_caches = 0;
  uint64_t idle_in_caches = 0;
  for (const record::Series& series : inquiry.history.recording().series) {
    const record::SeriesKey& key = series.key;
    if (key.space != "host" || key.origin != record::Origin::kAgent) continue;
    const record::Reading reading = inquiry.history.settled(series);
    if (key.subject == record::Subject::kObjects && !key.borrowed) objects += reading.bytes;
    if (key.subject != record::Subject::kCache) continue;
    in_use_in_caches += reading.used_bytes;
    idle_in_caches += idle_bytes(key, reading);
  }
  uint64_t left = inquiry.process.resident_bytes;
  const auto claim = [&](const char* name, uint64_t bytes) {
    inquiry.process.parts.push_back({name, std::min(bytes, left)});
    left -= inquiry.process.parts.back().bytes;
  };
  // Objects mostly live inside the caches, so the two are not added.
  claim("engine_objects", std::max(objects, in_use_in_caches));
  claim("engine_caches", idle_in_caches);
  claim("unexplained", left);
}

}  // namespace tenure::report
