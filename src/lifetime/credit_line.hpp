#pragma once

#include "lifetime/intrusive_list.hpp"
#include "lifetime/payload.hpp"

namespace tenure::lifetime {

struct Hold;
struct Node;

// The payload of an object with credit (see credit.hpp). It is made with no bytes.
// A lease holds it for as long as it has any.
class CreditLine : public Payload {
 public:
  // Unlike a payload's other calls, these run under the registry's locks, and must not call it.
  // From now on, freed bytes may be kept.
  virtual void grant() noexcept = 0;
  // Returns what was kept. Until the next `grant`, each free is to be repaid.
  virtual uint64_t recall() noexcept = 0;

  // The registry's own.
  Node* node = nullptr;
  Hold* hold = nullptr;
  Links<CreditLine> on_granted;
};

}  // namespace tenure::lifetime
