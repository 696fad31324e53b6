// The agent's state, and its start-up.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <set>

#include "agent/java_stack.hpp"
#include "agent/ledger.hpp"
#include "base/files.hpp"
#include "base/modules.hpp"
#include "base/native_stack.hpp"
#include "capi/process_recorder.hpp"
#include "record/environment.hpp"

namespace tenure::agent {
namespace {

// One line per runtime. The first that knows the calling thread gives its stack.
constexpr std::optional<StackId> (*kRuntimes[])(StackTable&) = {
    capture_java_stack,
};

class Notices final : public record::Source {
 public:
  void add(std::string text) {
    const std::lock_guard lock(mutex_);
    texts_.insert(std::move(text));
  }
  void contribute(record::Snapshot& snapshot) override {
    const std::lock_guard lock(mutex_);
    snapshot.notices.insert(snapshot.notices.end(), texts_.begin(), texts_.end());
  }
  void before_fork() override { mutex_.lock(); }
  void after_fork(bool) override { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::set<std::string> texts_;
};

struct Agent {
  record::Recorder& recorder;
  Ledger ledger;
  Notices notices;
};

Agent* create_agent() noexcept {
  try {
    record::Recorder* recorder = tenure_private_recorder(TENURE_VERSION);
    if (!recorder) {
      write_all(STDERR_FILENO, "tenure: not watching this process, which has loaded another version of libtenure\n");
      return nullptr;
    }
    auto* created = new Agent{*recorder};
    recorder->add(created->ledger);
    recorder->add(created->notices);
    return created;
  } catch (const std::exception&) {
    return nullptr;
  }
}

// Made on first use, since another library's constructor may call a hook before ours has run. Never destroyed.
Agent* agent() noexcept {
  static Agent* const instance = create_agent();
  return instance;
}

// Some single-threaded programs bring a malloc that would not survive our thread.
bool has_own_malloc() {
  const std::optional<Module> module = module_at(dlsym(RTLD_DEFAULT, "malloc"));
  return module && module->loaded_as.empty();
}

// The program that `tenure run` started is recorded from the outset. Its children wait until they make something.
[[gnu::constructor]] void start() {
  engines::observe([] {
    const char* launcher = std::getenv(record::kLauncherVariable);
    if (launcher && launcher == std::to_string(getppid()) && !has_own_malloc()) agent()->recorder.snapshot_now();
  });
}

}  // namespace
}  // namespace tenure::agent

namespace tenure::engines {

using agent::agent;

bool watching() noexcept {
  if (!agent()) return false;
  agent()->recorder.say_if_failed();
  return agent()->recorder.recording();
}

void stop_watching(const char* reason) noexcept {
  agent()->recorder.fail(reason);
  agent()->recorder.say_if_failed();
}

StackId here() {
  StackTable& stacks = agent()->recorder.stacks();
  for (const auto capture : agent::kRuntimes) {
    if (const std::optional<StackId> stack = capture(stacks)) return *stack;
  }
  load_fast_unwinder();
  return capture_native_stack(stacks);
}

void made(const void* address, const Object& object) {
  agent()->ledger.add(address, object);
  agent()->recorder.wake();
}

void resized(const void* address, int64_t change) { agent()->ledger.resize(address, change); }
void releasing(const void* address) { agent()->ledger.remove(address); }

void notice(std::string text) {
  agent()->notices.add(std::move(text));
  agent()->recorder.wake();
}

void add_source(record::Source& source) {
  if (agent()) agent()->recorder.add(source);
}

}  // namespace tenure::engines
