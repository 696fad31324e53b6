// Reads recordings, whether finished, still growing or cut off.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "record/process_info.hpp"
#include "record/snapshot.hpp"

namespace tenure::record {

class Series {
 public:
  explicit Series(SeriesKey series_key) : key(std::move(series_key)) {}

  SeriesKey key;

  // Samples must come in rising order.
  void add_change(size_t sample, const Reading& change);
  // The readings at the given samples, which must be in rising order.
  std::vector<Reading> at(std::span<const size_t> samples) const;
  // Adds to each entry how the count changed in that sample.
  void add_counts_to(std::span<uint64_t> by_sample) const;

 private:
  // Kept as in the file: decoded, a week of a large process would take ten times the memory.
  std::string changes_;
  size_t last_sample_ = 0;
};

enum class Ending {
  kExited,
  kOpen,     // the process still runs, was killed, or could not write any more
  kDamaged,  // what follows `readable_bytes` is unreadable
};

struct ProcessRecording {
  std::string path;
  ProcessInfo process;
  Ending ending = Ending::kOpen;
  Fate fate;
  uint64_t readable_bytes = 0;
  std::vector<Frame> frames;                 // by FrameId
  std::vector<std::vector<FrameId>> stacks;  // by StackId
  std::vector<Duration> times;               // by sample
  std::vector<Series> series;
  std::vector<Incident> incidents;
  std::vector<std::string> notices;
  std::vector<Walk> walks;  // the latest ones, oldest first

  Duration duration() const { return times.empty() ? Duration{} : times.back(); }
};

struct Recording {
  std::vector<ProcessRecording> processes;  // oldest first
  std::vector<std::string> unreadable;      // why each other file of the folder was passed over
};

// `path` is a recording's folder or one of its files. Throws InputError if nothing there can be read.
Recording read_recording(const std::string& path);

}  // namespace tenure::record
