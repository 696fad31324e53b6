#include "capi/process_recorder.hpp"

#include <cstdlib>
#include <cstring>

#include "base/fork.hpp"
#include "pool/pools.hpp"
#include "record/environment.hpp"
#include "record/private_interface.hpp"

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
    made.on_pause = pool::pause_sweeping;
    start_from_environment(made);
    hold_across_fork(
        ForkRank::kSources, [] { process_recorder().before_fork(); },
        [](bool in_child) { process_recorder().after_fork(in_child); });
    // Last, because a thread may allocate under any other lock, and a sampled allocation adds its stack.
    hold_across_fork(
        ForkRank::kStacks, [] { process_recorder().stacks().mutex().lock(); },
        [](bool) { process_recorder().stacks().mutex().unlock(); });
    return made;
  }();
  return recorder;
}

}  // namespace tenure::capi

tenure::record::Recorder* tenure_private_recorder(const char* interface) {
  return std::strcmp(interface, tenure::record::kPrivateInterface) == 0 ? &tenure::capi::process_recorder() : nullptr;
}
