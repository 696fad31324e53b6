// Follows holds from an object to whatever keeps it alive.
#pragma once

#include <unordered_set>

#include "lifetime/transaction.hpp"

namespace tenure::lifetime {

// Entries in depth-first order. An object that many chains pass through is expanded once, so the cost is linear.
class Chains {
 public:
  // With `exhaustive`, the search goes on past `capacity`, to count the rest and to find the ends.
  Chains(Transaction& transaction, size_t capacity, bool exhaustive)
      : transaction_(transaction), capacity_(capacity), exhaustive_(exhaustive) {}

  // Adds a locked node, and its holders beneath it.
  void add(Node& node, uint32_t role, uint32_t parent);

  std::vector<Entry> entries;
  uint64_t left_out = 0;
  // The first few open holders and leases, which are what the user has to close, and their full number.
  std::vector<Entry> ends;
  uint64_t end_count = 0;

 private:
  Entry entry_for(Node& node, uint32_t role);
  Entry entry_for(const Hold& lease);
  bool full() const { return entries.size() >= capacity_; }

  Transaction& transaction_;
  size_t capacity_;
  bool exhaustive_;
  std::unordered_set<const Node*> seen_;
  std::unordered_set<const Scope*> rooted_;
};

}  // namespace tenure::lifetime
