// The state of a watched process. It is made at first use, since another library's constructor may call a hook before
// the agent's has run, and is never destroyed. All of it is thread-safe.
#pragma once

#include <memory>
#include <string>

#include "hook/ledger.hpp"

namespace tenure::hook {

// Null if this process is not watched.
record::Recorder* recorder() noexcept;

// False if nothing is recorded, or no longer. Hooks then only forward.
bool watching() noexcept;
void stop_watching(const char* reason) noexcept;

// These three are for use inside `observe`.
Ledger& ledger();
// Keeps an incident for the rest of the run, and writes it out at once, since the process may be about to die.
void report_incident(record::Incident incident);
// Tells the user, once, what could not be watched.
void notice(std::string text);

// The one instance of a source, made at first use and never destroyed. A static variable's guard would not do: a fork
// while another thread held it would leave it held in the child.
template <class Kind>
Kind& source() {
  static constinit std::atomic<record::Source*> instance = nullptr;
  if (!instance.load(std::memory_order_acquire)) [[unlikely]] {
    auto created = std::make_unique<Kind>();
    record::Source* none = nullptr;
    if (recorder() ? recorder()->add_once(*created, instance) : instance.compare_exchange_strong(none, created.get()))
      return *created.release();
  }
  return static_cast<Kind&>(*instance.load(std::memory_order_acquire));
}

}  // namespace tenure::hook
