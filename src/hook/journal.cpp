#include "hook/journal.hpp"

#include <algorithm>

namespace tenure::hook {

void Journal::add(std::string notice) {
  const std::lock_guard lock(mutex_);
  notices_.insert(std::move(notice));
}

bool Journal::add(record::Incident incident) {
  const std::lock_guard lock(mutex_);
  const auto earlier = std::ranges::find_if(incidents_, [&](const record::Incident& one) {
    return one.kind == incident.kind && one.type == incident.type && one.space == incident.space &&
           one.stack == incident.stack;
  });
  if (earlier != incidents_.end()) ++earlier->count;
  if (earlier != incidents_.end() || incidents_.size() == kMostIncidents) return false;
  incidents_.push_back(std::move(incident));
  return true;
}

void Journal::forget() {
  const std::lock_guard lock(mutex_);
  incidents_.clear();
}

void Journal::contribute(record::Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  std::ranges::copy(notices_, std::back_inserter(snapshot.notices));
  std::ranges::copy(incidents_, std::back_inserter(snapshot.incidents));
}

}  // namespace tenure::hook
