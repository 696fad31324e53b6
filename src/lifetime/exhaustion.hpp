// What happens between "there is no room" and a refusal: drain, trim, ask the runtimes, try again, report.
#pragma once

#include "lifetime/shortage.hpp"

namespace tenure::lifetime {

// Who asked, for the report.
struct Requester {
  std::string_view type = "buffer";
  std::string_view name;
  StackId site = StackId::kUnknown;
};

// Frees what it can before the next attempt. When nothing is left to try, it records the out-of-memory report and
// throws it as a Failure.
void relieve(const Shortage& shortage, const Requester& requester, unsigned failed_attempts);

// Call it outside every lock, including an allocator's own.
template <class Attempt>
auto with_recovery(Attempt attempt, const Requester& requester = {}) {
  for (unsigned attempts = 1;; ++attempts) {
    Shortage shortage{};
    try {
      return attempt();
    } catch (const Shortage& thrown) {
      shortage = thrown;
    }
    relieve(shortage, requester, attempts);
  }
}

}  // namespace tenure::lifetime
