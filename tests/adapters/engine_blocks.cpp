// blocks_ENGINE scopes|faults|mismatch|fork|...: takes blocks from a real engine's allocator, with no model.
#include "engine_blocks.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>

#include <cstring>
#include <thread>

#include "support.hpp"

namespace {

constexpr size_t kMiB = 1 << 20;

void use_many_scopes() {
  const auto in_use_after = [](int scopes) {
    for (int made = 0; made < scopes; ++made) {
      const tenure::Scope scope("request");
      put_engine_on_pool(scope);
      const auto block = take_block(8192);
      if (scope.usage().live_bytes < 8192) std::exit(1);
    }
    const struct mallinfo2 figures = mallinfo2();
    return figures.uordblks + figures.hblkhd;
  };
  show("before", in_use_after(1000));
  show("after", in_use_after(10000));
}

enum Outcome { kSound = 10, kNeverFailed, kUnsound };

Outcome take_blocks_failing_at(long allocation, bool lasts) {
  // Of failing_malloc.c.
  const auto fail_from = reinterpret_cast<long (*)(long, int)>(dlsym(RTLD_DEFAULT, "fail_tenures_allocations"));
  tenure::Scope scope("engine");
  scope.set_budget(8 * kMiB);
  put_engine_on_pool(scope);
  fail_from(allocation, lasts);
  bool sound = true;
  for (const size_t bytes : {size_t{100}, 2 * kMiB}) {
    const auto block = take_block(bytes);
    sound &= block != nullptr;
    if (block) std::memset(block.get(), 1, bytes);
  }
  // With no memory at all, the budget cannot always be asked.
  sound &= !take_block(16 * kMiB) || lasts;
  const long failures = fail_from(-1, 0);
  sound &= scope.usage().live_bytes == 0;
  return !sound ? kUnsound : failures ? kSound : kNeverFailed;
}

// Each in a new process, so that no cache hides one.
void fail_each_allocation() {
  uint64_t failed = 0;
  uint64_t unsound = 0;
  for (const bool lasts : {false, true}) {
    for (long allocation = 0;; ++allocation, ++failed) {
      if (fork() == 0) _exit(take_blocks_failing_at(allocation, lasts));
      int status = 0;
      wait(&status);
      if (WIFEXITED(status) && WEXITSTATUS(status) == kNeverFailed) break;
      unsound += !WIFEXITED(status) || WEXITSTATUS(status) != kSound;
      if (allocation > 2000) std::exit(1);
    }
  }
  show("failed", failed);
  show("unsound", unsound);
}

// The exported pair is posix_memalign and free underneath, and some callers rely on that.
void mismatch_calls() {
  const std::optional<tenure::Scope> scope = scope_if_wanted();
  if (scope) put_engine_on_pool(*scope);
  for (int round = 0; round < 600; ++round) {
    void* block = exported_allocate(2 * kMiB);
    static_cast<char*>(block)[0] = 1;
    if (round == 599) show("taken", usage_of(scope).live_bytes);
    round % 2 ? std::free(block) : exported_free(block, 2 * kMiB);
    exported_free(std::aligned_alloc(64, 2 * kMiB), 2 * kMiB);
  }
  show("left", usage_of(scope).live_bytes);
}

void fork_while_naming_scopes() {
  const auto name_a_scope = [] { put_engine_on_pool(tenure::Scope("request")); };
  name_a_scope();
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) name_a_scope();
  });
  int status = 0;
  for (int round = 0; round < 100 && status == 0; ++round) {
    if (fork() == 0) {
      alarm(10);
      name_a_scope();
      _exit(0);
    }
    wait(&status);
  }
  show("status", static_cast<uint64_t>(status));
}

}  // namespace

int main(int, char** arguments) {
  const std::string_view scenario = arguments[1];
  if (scenario == "scopes") {
    use_many_scopes();
  } else if (scenario == "faults") {
    take_block(1);  // loads the engine once for all processes
    fail_each_allocation();
  } else if (scenario == "mismatch") {
    mismatch_calls();
  } else if (scenario == "fork") {
    fork_while_naming_scopes();
  } else {
    return run_own_scenario(scenario) ? 0 : 2;
  }
}
