// Whether a fix worked: the findings of two runs, matched by site.
#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

namespace tenure::report {

enum class Status { kNew, kRemains, kUnknown, kGone };
enum class Outcome { kFixed, kPartlyFixed, kNotFixed, kNewFindings, kClean, kUnknown, kMoreMemory };

struct Change {
  Status status = Status::kRemains;
  const Finding* before = nullptr;
  const Finding* after = nullptr;
};

// One part of the account, summed over the processes.
struct PartChange {
  std::string space;
  std::string name;
  uint64_t before = 0;
  uint64_t after = 0;
};

struct RunSummary {
  Verdict verdict = Verdict::kTooShort;
  Duration duration{};
  size_t processes = 0;
  uint64_t resident_bytes = 0;
  uint64_t late_allocations = 0;
};

struct Diff {
  Outcome outcome = Outcome::kClean;
  RunSummary before;
  RunSummary after;
  std::vector<Change> changes;  // in the order of Status
  std::vector<PartChange> parts;
  std::vector<std::string> notices;
};

// The result points into both reports, whose findings must be grouped by site.
Diff compare(const Report& before, const Report& after);

const char* name_of(Status status);
const char* name_of(Outcome outcome);

std::string render_text(const Diff& diff, bool colour);
std::string render_json(const Diff& diff);

}  // namespace tenure::report
