#include "lifetime/incidents.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "lifetime/immortal.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

constexpr size_t kMaxOfAKind = 64;

struct Log {
  std::mutex mutex;
  std::vector<record::Incident> leaks;
  std::vector<record::Incident> refusals;
  std::vector<std::string> notices;
};

Log& log() { return immortal<Log>(); }

// The entry that `incident` repeats, which starts out with nothing counted. Past the limit, the rest share one.
record::Incident& tally_for(std::vector<record::Incident>& incidents, const record::Incident& incident) {
  const auto known = std::ranges::find_if(incidents, [&](const record::Incident& each) {
    return each.stack == incident.stack && each.type == incident.type && each.space == incident.space;
  });
  if (known != incidents.end()) return *known;
  if (incidents.size() < kMaxOfAKind) {
    incidents.push_back(incident);
    incidents.back().count = incidents.back().bytes = 0;
  } else if (incidents.size() == kMaxOfAKind) {
    incidents.push_back({.kind = incident.kind, .type = "(other)", .detail = incident.detail, .count = 0});
  }
  return incidents.back();
}

}  // namespace

record::Incident incident_about(const char* kind, const Entry& subject) {
  return {.kind = kind,
          .type = subject.type,
          .name = subject.name,
          .space = name_of(subject.space),
          .bytes = subject.bytes,
          .accuracy = subject.accuracy,
          .stack = subject.site};
}

void record_refusal(const Report& report) {
  record::Incident incident = incident_about("out-of-memory", report.entries[0]);
  incident.detail = report.text.substr(0, report.text.find('\n'));
  for (const Entry& entry : report.entries) {
    if (entry.role == TENURE_ROLE_REFUSED)
      incident.detail += strf(" ({} in use of {})", format_size(entry.bytes), format_size(entry.limit_bytes));
    if (entry.role != TENURE_ROLE_LARGEST && entry.role != TENURE_ROLE_RECLAIMABLE) continue;
    incident.parties.push_back({entry.role == TENURE_ROLE_LARGEST ? "in use by" : "reclaimable from", entry.type,
                                entry.name, entry.bytes, entry.site});
  }
  const std::lock_guard lock(log().mutex);
  record::Incident& tally = tally_for(log().refusals, incident);
  incident.count = tally.count + 1;
  tally = std::move(incident);
}

void record_leak(const Entry& object) {
  record::Incident incident = incident_about("leak", object);
  incident.detail = "Never closed: the garbage collector had to close it.";
  const std::lock_guard lock(log().mutex);
  record::Incident& tally = tally_for(log().leaks, incident);
  ++tally.count;
  tally.bytes += object.bytes;
  if (tally.name != object.name) tally.name.clear();
}

void record_failed_destructor(std::string_view type, StackId site, std::string_view cause) {
  const std::string place = place_of(site);
  std::string notice = strf("The destructor of a {}{} failed: {}.", type, place.empty() ? "" : " made" + place, cause);
  const std::lock_guard lock(log().mutex);
  std::vector<std::string>& notices = log().notices;
  if (notices.size() < kMaxOfAKind / 4 && std::ranges::count(notices, notice) == 0)
    notices.push_back(std::move(notice));
}

void add_logged_incidents(record::Snapshot& snapshot) {
  const std::lock_guard lock(log().mutex);
  for (const auto* incidents : {&log().refusals, &log().leaks}) {
    snapshot.incidents.insert(snapshot.incidents.end(), incidents->begin(), incidents->end());
  }
  snapshot.notices.insert(snapshot.notices.end(), log().notices.begin(), log().notices.end());
}

void freeze_incidents() { log().mutex.lock(); }

void thaw_incidents(bool in_child) {
  // They happened to the parent, whose own recording has them.
  if (in_child) {
    log().leaks.clear();
    log().refusals.clear();
    log().notices.clear();
  }
  log().mutex.unlock();
}

}  // namespace tenure::lifetime
