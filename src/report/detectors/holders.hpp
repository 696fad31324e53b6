// What the walks of a process's heap say of some series.
#pragma once

#include "report/detectors/detectors.hpp"

namespace tenure::report {

// One walk's answer.
struct Sighting {
  Duration time{};
  record::Occasion occasion{};
  Duration pause{};
  std::vector<record::Holder> holders;

  // Their bytes, and one more for each object, since some have no size.
  template <class Filter>
  double weight_of(Filter filter) const {
    double weight = 0;
    for (const record::Holder& holder : holders) {
      if (filter(holder)) weight += static_cast<double>(holder.bytes) + static_cast<double>(holder.count);
    }
    return weight;
  }
  double weight_of(record::HolderState state) const {
    return weight_of([&](const record::Holder& holder) { return holder.state == state; });
  }
  double weight() const {
    return weight_of([](const record::Holder&) { return true; });
  }
};

// Oldest first. It leaves out a walk that gave up, and one that came after `main` had let go, where another did better.
std::vector<Sighting> sightings_of(const record::ProcessRecording& recording, std::span<const uint32_t> series);

// The site's count and bytes that are lost, if those are more than a one-time slip.
std::optional<record::Reading> lost_part(const Analysis& analysis, const SiteGroup& group);

// With `by_copy`, the copies of a model stay apart.
void attach(Analysis& analysis, Finding& finding, const Sighting& sighting, bool by_copy = false);

// Joins those that are alike, and orders them.
void tidy_holders(std::vector<record::Holder>& holders);

}  // namespace tenure::report
