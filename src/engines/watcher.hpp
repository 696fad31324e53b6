// What an engine's hooks need from the agent, which defines these. All are thread-safe.
#pragma once

#include <cerrno>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "record/recorder.hpp"

namespace tenure::engines {

struct Object {
  const char* type;  // a literal: the engine's own name
  StackId stack = StackId::kUnknown;
  uint64_t bytes = 0;
  std::string space = "host";
  record::Accuracy accuracy = record::Accuracy::kExact;
  bool borrowed = false;
};

// False if nothing is recorded, or no longer. Hooks then only forward.
bool watching() noexcept;
void stop_watching(const char* reason) noexcept;

// The stack of the calling thread, in the language of the program.
StackId here();

// Call `made` after the engine has made the object and `releasing` before it frees it, or another thread
// could get the same address in between. Unknown addresses are ignored.
void made(const void* address, const Object& object);
void resized(const void* address, int64_t change);
// Where it was made, if it was known.
std::optional<StackId> releasing(const void* address);

// Calls `destroy`, but if that frees `block` the block stays allocated, and is the caller's to free. Returns whether.
bool destroy_but_keep_block(void* block, const std::function<void()>& destroy);

// The sites that hold most in a space, largest first.
std::vector<record::Party> largest_holders(std::string_view space, size_t most);
// Keeps an incident for the rest of the run, and writes it out at once, since the process may be about to die.
void report_incident(record::Incident incident);

// Tells the user, once, what could not be watched.
void notice(std::string text);
void add_source(record::Source& source);

// The definition that `caller` would have reached if the agent did not export `symbol`. Null if there is none.
void* find_original(const char* symbol, const void* caller);

// A definition in the program or in any loaded library.
void* find_anywhere(const char* symbol);
// Keeps the library with that address loaded for good.
void keep_loaded(const void* address);
// Changes when a library is unloaded, after which an address may mean something else.
uint64_t unload_generation();

// While one exists, this thread's allocations are not sampled: they are tenure's own, or are counted exactly.
class Unsampled {
 public:
  Unsampled() { ++depth; }
  ~Unsampled() { --depth; }
  Unsampled(const Unsampled&) = delete;

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local unsigned depth = 0;
};

// Runs a hook's bookkeeping so that the host sees nothing of it.
template <class Work>
void observe(Work work) noexcept {
  const Unsampled own_work;
  if (!watching()) return;
  const int host_errno = errno;
  try {
    work();
  } catch (const std::exception& error) {
    stop_watching(error.what());
  }
  errno = host_errno;
}

// The one instance of a source, made at first use and never destroyed.
template <class Kind>
Kind& source() {
  static Kind& instance = []() -> Kind& {
    auto& created = *new Kind;
    add_source(created);
    return created;
  }();
  return instance;
}

// A source with one lock.
class LockedSource : public record::Source {
 public:
  void contribute(record::Snapshot&) override {}
  void before_fork() override { mutex_.lock(); }
  void after_fork(bool) override { mutex_.unlock(); }

 protected:
  ~LockedSource() = default;
  std::timed_mutex mutex_;
};

// A function that the agent exports in an engine's place.
struct Entry {
  const char* symbol;
  // What dlsym hands out instead of `original`.
  void* (*wrap)(void* original);
};

}  // namespace tenure::engines
