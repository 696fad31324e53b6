// Every live object by address, and running totals by site.
#pragma once

#include <array>
#include <deque>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "hook/object.hpp"
#include "record/recorder.hpp"

namespace tenure::hook {

// Thread-safe. An object costs about 64 bytes.
class Ledger final : public record::Source {
 public:
  // `accuracy` tells the two ledgers' activity apart.
  explicit Ledger(record::Accuracy accuracy) : accuracy_(accuracy) {}

  // A sampled object stands for `count`, and the part of an object in another space for none. False if the address was
  // there already.
  bool add(const void* address, const Object& object, uint32_t count = 1);
  void resize(const void* address, int64_t change);
  // Where it was made, if it was there.
  std::optional<StackId> remove(const void* address);
  // The sites that hold most in a space, largest first. Outside the host, it is those of one level.
  std::vector<record::Party> largest(std::string_view space, size_t most,
                                     record::Level on_device = record::Level::kDriver);

  // How often `remove` did not find the address.
  uint64_t strangers();

  void list(const Census& census);
  // Objects from now on are born at this time or later, and all others earlier.
  Clock::time_point mark();

  // Takes every object out, and tells `visit` of each with no lock held.
  void clear(void (*visit)(const void* address));

  void forget() override { clear(nullptr); }
  void contribute(record::Snapshot& snapshot) override;
  void before_fork() override;
  void after_fork(bool in_child) override;

 private:
  // All objects with one key. Its mutex is taken only under a shard's, or with the list.
  struct Site {
    record::SeriesKey key;
    std::mutex mutex;
    record::Reading totals;
    uint64_t made = 0;
    uint64_t stamp = 0;  // the time of the last snapshot, in milliseconds. It rises with each
  };

  struct Entry {
    Site* site;
    uint64_t bytes;
    uint64_t count : 24;
    uint64_t stamp : 40;  // its site's, when it was made
  };

  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<uintptr_t, Entry> entries;
    uint64_t strangers = 0;
  };

  // A leak checker would take a plain address for a reference, and so miss the program's leak.
  static uintptr_t key_of(const void* address) { return ~reinterpret_cast<uintptr_t>(address); }
  Site& site_for(const Object& object);
  Shard& shard_for(const void* address) {
    return shards_[mix(0, reinterpret_cast<uintptr_t>(address)) % shards_.size()];
  }
  static void adjust(const Entry& entry, int64_t count, int64_t bytes);
  static void withdraw(const Entry& entry) {
    adjust(entry, -static_cast<int64_t>(entry.count), -static_cast<int64_t>(entry.bytes));
  }
  // Calls `visit` with each site, locked. The list is locked only briefly, so that a long one holds up no hook.
  template <class Visit>
  void for_each_site(Visit visit);

  record::Accuracy accuracy_;
  std::mutex sites_mutex_;
  uint64_t last_mark_ = 0;
  std::unordered_set<uint64_t> models_;
  std::deque<Site> sites_;
  std::unordered_map<uint64_t, Site*> sites_by_hash_;
  std::array<Shard, 32> shards_;
};

}  // namespace tenure::hook
