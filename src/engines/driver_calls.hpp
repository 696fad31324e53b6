// What passes between the hooks of an engine that takes a buffer and those of the driver that it takes it from.
#pragma once

#include <string>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "engines/hooking.hpp"

namespace tenure::engines {

// While one exists, an engine is taking one buffer on this thread. It may try several kinds of memory, so only it can
// tell whether a refusal was the last word.
class DriverCalls {
 public:
  explicit DriverCalls(bool is_for_host) : is_for_host_(is_for_host), outer_(std::exchange(innermost, this)) {}
  DriverCalls(const DriverCalls&) = delete;
  ~DriverCalls() { innermost = outer_; }

  // Of the latest call. Empty if no watched driver was called.
  const std::string& space() const { return space_; }

  // The rest is for a driver's hooks, inside `observe`.
  static bool are_for_host() { return innermost && innermost->is_for_host_; }
  static void served_from(const std::string& space) {
    if (innermost) innermost->space_ = space;
  }
  static void refused(const record::Type& call, const std::string& space, uint64_t bytes, std::string detail) {
    if (innermost) return served_from(space);
    hook::report_incident({.kind = record::kOutOfMemory,
                           .type = call.name,
                           .space = space,
                           .detail = std::move(detail),
                           .bytes = bytes,
                           .stack = here(),
                           .parties = hook::ledger().largest(space, 8)});
  }

 private:
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local DriverCalls* innermost = nullptr;

  const bool is_for_host_;
  DriverCalls* const outer_;
  std::string space_;
};

// What `tenure run --budget` allows in one of a driver's spaces.
struct Budget {
  uint64_t live_bytes = 0;
  uint64_t limit_bytes = 0;

  uint64_t room() const { return limit_bytes - std::min(limit_bytes, live_bytes); }
  std::string refusal(const std::string& space, uint64_t wanted) const {
    return strf("out of {} memory: {} wanted, and the budget refused ({} in use of {})", space, format_size(wanted),
                format_size(live_bytes), format_size(limit_bytes));
  }
};

inline constexpr const char* kDriverRefused = "The driver refused. These held most at that moment.";

}  // namespace tenure::engines
