// One engine's blocks in one space of one scope: to the registry an object with credit, and to the pool a payer.
#pragma once

#include "lifetime/credit.hpp"
#include "pool/payer.hpp"

namespace tenure::heap {

// The registry owns it, and keeps it for as long as it has a block.
class Account final : public lifetime::CreditLine, public pool::Payer {
 public:
  // Makes its object, whose handle is its key as a payer.
  static lifetime::Handle open(const char* type, lifetime::Handle scope, lifetime::Space space);

  // Charges one block to an open account, or throws Shortage.
  static Account& draw(lifetime::Handle object, lifetime::Space space, uint64_t bytes);
  // May destroy it.
  void repay(uint64_t bytes, bool never_came = false) const noexcept;

  Account();
  ~Account() override;

 private:
  void grant() noexcept override;
  uint64_t recall() noexcept override;
};

}  // namespace tenure::heap
