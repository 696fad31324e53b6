#include "heap/account.hpp"

#include "heap/lock.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/immortal.hpp"
#include "lifetime/lifetime.hpp"
#include "pool/arenas.hpp"
#include "pool/pools.hpp"

namespace tenure::heap {
namespace {

class PayerIds {
 public:
  pool::PayerId take() {
    const std::lock_guard lock(tables_mutex);
    if (spare_.empty()) {
      spare_.reserve(std::bit_ceil(next_));  // so that `give` cannot fail
      return next_++;
    }
    const pool::PayerId id = spare_.back();
    spare_.pop_back();
    return id;
  }

  void give(pool::PayerId id) noexcept {
    const std::lock_guard lock(tables_mutex);
    spare_.push_back(id);
  }

 private:
  pool::PayerId next_ = pool::kFirstFreePayer;
  std::vector<pool::PayerId> spare_;
};

}  // namespace

lifetime::Handle Account::open(const char* type, lifetime::Handle scope, lifetime::Space space) {
  lifetime::allocator_for(space);  // from now on, a recovery trims this space
  return lifetime::create({.owner = scope, .space = space, .type = type}, std::make_unique<Account>());
}

Account& Account::draw(lifetime::Handle object, lifetime::Space space, uint64_t bytes) {
  auto& account = static_cast<Account&>(lifetime::draw(object, space, bytes));
  if (!account.key) account.key = static_cast<uint64_t>(object);
  return account;
}

void Account::repay(uint64_t bytes, bool never_came) const noexcept {
  try {
    lifetime::repay(lifetime::Handle{key.load()}, bytes, never_came);
  } catch (const std::exception&) {  // a failed destructor is in the recording
  }
}

Account::Account() : Payer{lifetime::immortal<PayerIds>().take()} {}

Account::~Account() { lifetime::immortal<PayerIds>().give(id); }

void Account::grant() noexcept { keeps_credit = true; }

uint64_t Account::recall() noexcept {
  keeps_credit = false;
  return pool::host_arenas().take_balance(id);
}

}  // namespace tenure::heap
