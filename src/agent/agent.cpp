// The agent's state, and its start-up.
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "agent/ledger.hpp"
#include "agent/runtimes/runtimes.hpp"
#include "agent/sampling/allocator_figures.hpp"
#include "agent/sampling/malloc_hooks.hpp"
#include "agent/sampling/mmap_hooks.hpp"
#include "agent/sampling/survey.hpp"
#include "agent/state.hpp"
#include "base/modules.hpp"
#include "base/native_stack.hpp"
#include "base/standard_error.hpp"
#include "capi/process_recorder.hpp"
#include "engines/guard.hpp"
#include "engines/pooling.hpp"
#include "record/environment.hpp"

namespace tenure::agent {
namespace {

class Journal final : public engines::LockedSource {
 public:
  void add(std::string notice) {
    const std::lock_guard lock(mutex_);
    notices_.insert(std::move(notice));
  }

  // Whether it is the first of its kind from its stack. The first one's details stand for the rest.
  bool add(record::Incident incident) {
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

  void contribute(record::Snapshot& snapshot) override {
    const std::lock_guard lock(mutex_);
    std::ranges::copy(notices_, std::back_inserter(snapshot.notices));
    std::ranges::copy(incidents_, std::back_inserter(snapshot.incidents));
  }

 private:
  static constexpr size_t kMostIncidents = 64;

  std::set<std::string> notices_;
  std::vector<record::Incident> incidents_;
};

struct Agent {
  record::Recorder& recorder;
  Ledger ledger{record::Accuracy::kExact};
  Journal journal;
};

Agent* create_agent() noexcept {
  try {
    record::Recorder* recorder = tenure_private_recorder(TENURE_VERSION);
    if (!recorder) {
      tell_host("tenure: not watching this process, which has loaded another version of libtenure\n");
      return nullptr;
    }
    auto* created = new Agent{*recorder};
    recorder->add(created->ledger);
    recorder->add(created->journal);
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

// A program that only takes a function's address can have a stub for it, which is no definition.
bool is_defined_by_program(const void* function) {
  const char* module = module_name_at(function);
  Dl_info unused;
  void* symbol = nullptr;
  return module && !*module && dladdr1(function, &unused, &symbol, RTLD_DL_SYMENT) && symbol &&
         static_cast<const Elf64_Sym*>(symbol)->st_shndx != SHN_UNDEF;
}

[[gnu::constructor]] void start() {
  engines::observe([] {
    const void* first_malloc = dlsym(RTLD_DEFAULT, "malloc");
    const bool has_own_malloc = is_defined_by_program(first_malloc);
    const void* allocator = has_own_malloc ? first_malloc : allocator_address();
    set_allocator_module(allocator);
    identify_allocator(allocator);
    if (has_own_malloc) agent()->journal.add("The program has a malloc of its own, which is not sampled.");
    // An adopted object is the library's to count from then on.
    agent()->recorder.on_adoption = [](const void* address) {
      engines::observe([&] { agent()->ledger.remove(address); });
      forget_sampled_block(address);
    };
    discover_runtimes();
    start_sampling_malloc();
    start_sampling_mmap();
    start_surveying();
    engines::start_pooling();

    // The program that `tenure run` started is recorded from the outset; its children wait until they make something.
    // So does a program with its own malloc, which might not survive a second thread.
    const char* launcher = std::getenv(record::kLauncherVariable);
    if (launcher && launcher == std::to_string(getppid()) && !has_own_malloc) agent()->recorder.snapshot_now();
  });
}

}  // namespace

record::Recorder* recorder() noexcept { return agent() ? &agent()->recorder : nullptr; }

void discover_runtimes() noexcept {
  engines::observe([] {
    const std::vector<std::string> libraries = loaded_libraries();
    for (const Runtime* runtime : kRuntimes) runtime->discover(libraries);
    dlerror();
  });
}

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
  for (const agent::Runtime* runtime : agent::kRuntimes) {
    if (const std::optional<StackId> stack = runtime->capture(stacks)) return *stack;
  }
  return capture_native_stack(stacks);
}

void made(const void* address, const Object& object) {
  forget_release(address);
  agent()->ledger.add(address, object);
  agent()->recorder.wake();
}

void resized(const void* address, int64_t change) { agent()->ledger.resize(address, change); }
std::optional<StackId> releasing(const void* address) { return agent()->ledger.remove(address); }

std::vector<record::Party> largest_holders(std::string_view space, size_t most) {
  return agent()->ledger.largest(space, most);
}

void report_incident(record::Incident incident) {
  if (agent()->journal.add(std::move(incident))) agent()->recorder.snapshot_now();
}

void notice(std::string text) { agent()->journal.add(std::move(text)); }

void add_source(record::Source& source) {
  if (agent()) agent()->recorder.add(source);
}

}  // namespace tenure::engines
