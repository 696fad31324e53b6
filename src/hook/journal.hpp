// The notices and incidents that hooks have seen.
#pragma once

#include <set>

#include "hook/locked_source.hpp"

namespace tenure::hook {

class Journal final : public LockedSource {
 public:
  void add(std::string notice);
  // Whether it is the first of its kind from its stack. The first one's details stand for the rest.
  bool add(record::Incident incident);

  // A notice is given once, and stays true.
  void forget() override;
  void contribute(record::Snapshot& snapshot) override;

 private:
  static constexpr size_t kMostIncidents = 64;

  std::set<std::string> notices_;
  std::vector<record::Incident> incidents_;
};

}  // namespace tenure::hook
