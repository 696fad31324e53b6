#include "hook/watch.hpp"

#include "base/standard_error.hpp"
#include "hook/journal.hpp"
#include "record/private_interface.hpp"

namespace tenure::hook {
namespace {

struct Watch {
  record::Recorder& recorder;
  Ledger ledger{record::Accuracy::kExact};
  Journal journal;
};

Watch* create_watch() noexcept {
  try {
    record::Recorder* recorder = tenure_private_recorder(record::kPrivateInterface);
    if (!recorder) {
      tell_host("tenure: not watching this process, which has loaded another version of libtenure\n");
      return nullptr;
    }
    auto* created = new Watch{*recorder};
    // Before every other source, since those may use them under their own locks.
    recorder->add(created->ledger);
    recorder->add(created->journal);
    return created;
  } catch (const std::exception&) {
    return nullptr;
  }
}

Watch* watch() noexcept {
  static Watch* const instance = create_watch();
  return instance;
}

}  // namespace

record::Recorder* recorder() noexcept { return watch() ? &watch()->recorder : nullptr; }

bool watching() noexcept {
  if (!watch()) return false;
  watch()->recorder.say_if_failed();
  return watch()->recorder.recording();
}

void stop_watching(const char* reason) noexcept {
  watch()->recorder.fail(reason);
  watch()->recorder.say_if_failed();
}

Ledger& ledger() { return watch()->ledger; }

void report_incident(record::Incident incident) {
  if (watch()->journal.add(std::move(incident))) watch()->recorder.snapshot_now();
}

void notice(std::string text) { watch()->journal.add(std::move(text)); }

}  // namespace tenure::hook
