// The live objects whose holders a walk looks for.
#pragma once

#include <span>
#include <vector>

#include "hook/object.hpp"
#include "record/request.hpp"

namespace tenure::holders {

struct Target {
  uint32_t suspect;
  uint32_t series;
  uintptr_t inverted_address;  // or the scan would take it for a reference
  uint64_t length;
  bool is_mapping;
  Clock::time_point born;
  // What it stands for.
  double count;
  double bytes;
  uint32_t copy = 0;

  uintptr_t address() const { return ~inverted_address; }
};

// Takes a sample of each suspect's objects, in which a large one is likelier. Adding does not allocate.
class TargetSample {
 public:
  TargetSample(std::span<const record::Suspect> suspects, size_t most_for_each);

  std::optional<uint32_t> suspect_of(uint32_t series) const;
  void add(uint32_t series, const hook::LiveObject& object);
  // By suspect. Their figures add up to those of all that were added.
  std::vector<Target> finish();

 private:
  struct Candidate {
    double priority;
    Target target;
  };

  struct Group {
    record::Suspect::Kind kind;
    std::vector<Candidate> heap;
    double threshold = 0;  // the highest priority that was left out
    double count = 0;
    double bytes = 0;
  };

  size_t most_for_each_;
  std::vector<std::pair<uint32_t, uint32_t>> suspects_by_series_;
  std::vector<Group> groups_;
};

}  // namespace tenure::holders
