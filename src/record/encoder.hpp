// Turns snapshots into records: each definition once, and of each reading only what changed.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/units.hpp"
#include "record/process_info.hpp"
#include "record/snapshot.hpp"

namespace tenure::record {

class Encoder {
 public:
  static constexpr size_t kMaxSeries = 20'000;

  // Once definitions take `definition_limit` bytes, new series lose their stack and scope.
  Encoder(const StackTable& stacks, uint64_t definition_limit) : table_(stacks), definition_limit_(definition_limit) {}

  static std::string encode(const ProcessInfo& process);
  static std::string encode(const Fate& fate);
  std::string encode(Duration time, const Snapshot& snapshot);

  // It comes with the next sample.
  void notice(const std::string& text);

  // Nothing if it has not been written.
  std::optional<uint32_t> index_of(const SeriesKey& key) const;
  uint64_t definition_bytes() const { return definition_bytes_; }

 private:
  // Each returns the index in the file, and appends the definition to `out_` the first time.
  uint32_t place_index(const Frame& frame);
  uint32_t frame_index(FrameId id);
  uint32_t stack_index(StackId id);
  uint32_t series_index(const SeriesKey& key);

  bool full() const { return definition_bytes_ + out_.size() >= definition_limit_; }
  std::string encode_incidents(const std::vector<Incident>& incidents);
  std::string encode_walk(const Walk& walk);

  const StackTable& table_;
  uint64_t definition_limit_;
  uint64_t definition_bytes_ = 0;
  std::string out_;
  std::unordered_map<uint64_t, uint32_t> places_;
  std::unordered_map<FrameId, uint32_t> frames_;
  std::unordered_map<StackId, uint32_t> stacks_{{StackId::kUnknown, 0}};
  std::unordered_map<uint64_t, uint32_t> series_;
  std::vector<Reading> written_;
  std::string written_incidents_;
  std::set<std::string> notices_;
};

}  // namespace tenure::record
