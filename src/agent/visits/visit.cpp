// What the agent does when `tenure attach` calls: see record/visit.hpp.
#include "record/visit.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <climits>
#include <utility>

#include "agent/confinement.hpp"
#include "agent/sampling/mmap_hooks.hpp"
#include "agent/visits/late_hooks.hpp"
#include "agent/watching.hpp"
#include "base/files.hpp"
#include "base/guest_thread.hpp"
#include "base/proc.hpp"
#include "engines/entry_points.hpp"
#include "hook/barrier.hpp"
#include "hook/imports.hpp"
#include "hook/recent_releases.hpp"
#include "runtimes/runtimes.hpp"

namespace tenure::agent {
namespace {

class Visit final : public record::Source {
 public:
  // While the recorder is paused.
  void begin(std::string folder) {
    folder_ = std::move(folder);
    resident_ = proc::resident_bytes();
  }

  void catch_up() {
    patched_at_ = hook::load_count();
    is_checked_ = false;
    patch_imports();
  }

  void prepare() override {
    if (!hook::recorder()->is_visited()) return;
    if (has_command_left()) return hook::recorder()->end_visit();
    if (patched_at_ != hook::load_count()) return catch_up();
    // A thread that was binding a slot just then has written over the hook.
    if (hook::recorder()->age() > std::chrono::milliseconds(500) && !std::exchange(is_checked_, true)) patch_imports();
  }

  void contribute(record::Snapshot& snapshot) override {
    if (!hook::recorder()->is_visited()) return;
    const uint64_t writable = keyed_number(proc::status(), "VmData:").value_or(0);
    snapshot.rows.push_back({{.type = record::kAttached},
                             {.count = hook::ledger().strangers(), .bytes = resident_, .used_bytes = writable}});
  }

  void forget() override { hook::recent_releases::clear(); }
  void before_fork() override {}
  void after_fork(bool) override {}

 private:
  // One that was killed has left its folder behind.
  bool has_command_left() const {
    const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!folder) return true;
    if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) return errno != EWOULDBLOCK;
    record::remove_files_in(folder.get());
    rmdir(folder_.c_str());
    return true;
  }

  std::string folder_;
  uint64_t resident_ = 0;
  uint64_t patched_at_ = 0;
  bool is_checked_ = false;
};

void refuse(const std::string& folder, std::string_view reason) {
  const std::string path = folder + "/" + record::kRefusalFile;
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file) write_all(file.get(), reason);
}

void set_up(const std::string& folder) {
  static constinit std::atomic_flag is_set_up;
  Visit& visit = hook::source<Visit>();
  visit.begin(folder);
  runtimes::join(folder);
  if (!is_set_up.test_and_set()) start_watching();
  runtimes::discover();
  visit.catch_up();
  engines::join_loaded();
  // Until now an object could be made through a hook, and freed past one.
  hook::recorder()->forget();
  for (const proc::Range heap : runtimes::earlier_heaps()) note_earlier_mapping(heap, Author::kRuntime);
}

// The process's id, so that a forked child does not wait for its parent's thread.
constinit std::atomic<pid_t> setting_up = 0;

void receive(const std::string& folder) {
  const hook::Unsampled own_work;
  record::Recorder* recorder = hook::recorder();
  if (!recorder) return refuse(folder, "it has loaded another version of tenure's library. Use that version's command");
  // An earlier command may have left before its visit began.
  for (int waits = 0; setting_up.exchange(getpid()) == getpid(); usleep(1000)) {
    if (++waits == 5000) return refuse(folder, "its runtime is still holding up an earlier attach. Try again later");
  }
  try {
    // Its command has left, and a later one may have had its turn first.
    if (access(folder.c_str(), F_OK) != 0) {
      setting_up = 0;
      return;
    }
    if (recorder->start_visit(folder)) {
      hook::observe([&] { set_up(folder); });
      recorder->resume();
      if (const std::string failure = recorder->snapshot_now(); !failure.empty()) refuse(folder, failure);
    } else {
      refuse(folder, "it keeps a recording of its own. Use `tenure report` on that");
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the command says that there was no answer
  }
  setting_up = 0;
}

}  // namespace

// On a thread of the host, which waits for nothing.
extern "C" [[gnu::visibility("default")]] void tenure_private_visit(const char* folder) noexcept {
  const int host_errno = errno;
  try {
    const hook::Unsampled own_work;
    if (folder && !is_sealed()) start_guest_thread("tenure-attach", [path = std::string(folder)] { receive(path); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): as above
  }
  errno = host_errno;
}

// NOLINTNEXTLINE(readability-identifier-naming): the JVM's name
extern "C" [[gnu::visibility("default")]] int Agent_OnAttach(void*, const char* options, void*) noexcept {
  tenure_private_visit(options);
  return 0;
}

}  // namespace tenure::agent
