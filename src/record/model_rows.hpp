// How the figures of a set of models lie in series. `scope` is the set's name, and `name` the model's, or empty for the
// whole set.
#pragma once

#include "record/snapshot.hpp"

namespace tenure::record {

// The type of an incident about one of them.
inline constexpr const char* kManagedModel = "model";

enum class ModelEvent : uint8_t { kHit, kWait, kLoad, kEviction, kFailedLoad, kFailedUnload, kRefusal };
// The types of Subject::kModelEvents rows.
inline constexpr std::array kModelEvents = {"hit",         "wait",          "load",   "eviction",
                                            "failed_load", "failed_unload", "refusal"};

struct ModelMemory {
  uint64_t loaded = 0;
  uint64_t live_bytes = 0;
  uint64_t unreturned_bytes = 0;
  uint64_t size_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t budget_bytes = 0;
};

inline SeriesKey model_key(Subject subject, const std::string& set, const std::string& name) {
  return {.subject = subject,
          .scope = set,
          .origin = Origin::kLibrary,
          .model = std::hash<std::string>{}(name),
          .name = name};
}

inline Row model_memory_row(const std::string& set, const std::string& name, const char* space,
                            const ModelMemory& memory) {
  Row row{model_key(Subject::kModelMemory, set, name),
          {.count = memory.loaded,
           .bytes = memory.live_bytes,
           .young_bytes = memory.unreturned_bytes,
           .used_bytes = memory.size_bytes,
           .peak_bytes = memory.peak_bytes,
           .limit_bytes = memory.budget_bytes}};
  row.key.space = space;
  return row;
}

inline ModelMemory model_memory_of(const Reading& reading) {
  return {reading.count,      reading.bytes,      reading.young_bytes,
          reading.used_bytes, reading.peak_bytes, reading.limit_bytes};
}

// `used_bytes` has the microseconds that they took.
inline Row model_event_row(const std::string& set, const std::string& name, ModelEvent event, uint64_t count,
                           Duration time) {
  Row row{model_key(Subject::kModelEvents, set, name),
          {.count = count, .used_bytes = static_cast<uint64_t>(time / std::chrono::microseconds(1))}};
  row.key.type = kModelEvents[static_cast<size_t>(event)];
  return row;
}

}  // namespace tenure::record
