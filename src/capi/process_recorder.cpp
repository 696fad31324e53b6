#include "capi/process_recorder.hpp"

#include <pthread.h>

#include <cstdlib>
#include <cstring>

#include "record/environment.hpp"

namespace tenure::capi {
namespace {

void start_from_environment(record::Recorder& recorder) {
  const char* folder = secure_getenv(record::kFolderVariable);
  if (!folder || !*folder) return;
  const char* interval = secure_getenv(record::kIntervalVariable);
  try {
    recorder.start(folder, interval && *interval ? parse_time(interval) : record::Recorder::kAdaptiveInterval);
  } catch (const std::exception& error) {
    recorder.start(folder);
    recorder.fail((std::string(record::kIntervalVariable) + ": " + error.what()).c_str());
  }
}

// After the host's own exit handlers, so that the last snapshot shows what they left.
[[gnu::destructor]] void finish_recording() {
  try {
    process_recorder().finish();
  } catch (const std::exception&) {
  }
}

}  // namespace

record::Recorder& process_recorder() {
  static record::Recorder& recorder = []() -> record::Recorder& {
    auto& made = *new record::Recorder;
    start_from_environment(made);
    pthread_atfork([] { process_recorder().before_fork(); }, [] { process_recorder().after_fork(false); },
                   [] { process_recorder().after_fork(true); });
    return made;
  }();
  return recorder;
}

}  // namespace tenure::capi

tenure::record::Recorder* tenure_private_recorder(const char* version) {
  return std::strcmp(version, TENURE_VERSION) == 0 ? &tenure::capi::process_recorder() : nullptr;
}
