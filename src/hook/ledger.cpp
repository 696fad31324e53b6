#include "hook/ledger.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenure::hook {
namespace {

// A recording keeps each key for good, and temporary files have ever new names.
constexpr size_t kMostModels = 256;
// Such as a buffer that realloc keeps moving, or what makes a peak.
constexpr uint64_t kLargeAnyway = 8 * kMiB;
constexpr uint32_t kLargestCount = (1 << 24) - 1;
constexpr uint64_t kLargestStamp = (uint64_t{1} << 40) - 1;

uint64_t stamp_now() { return static_cast<uint64_t>(Clock::now().time_since_epoch() / std::chrono::milliseconds(1)); }

}  // namespace

Ledger::Site& Ledger::site_for(const Object& object) {
  const uint64_t flags = static_cast<uint64_t>(object.accuracy) << 1 | uint64_t{object.borrowed};
  uint64_t hash = mix(mix(mix(std::hash<std::string>{}(object.space), reinterpret_cast<uintptr_t>(object.type)),
                          static_cast<uint64_t>(object.stack)),
                      flags);
  const std::lock_guard lock(sites_mutex_);
  if (object.model && models_.size() < kMostModels) models_.insert(object.model);
  const bool is_model = object.model && models_.contains(object.model);
  if (is_model) hash = mix(hash, object.model);
  if (const auto known = sites_by_hash_.find(hash); known != sites_by_hash_.end()) return *known->second;
  Site& site = sites_.emplace_back();
  site.key = {record::Subject::kObjects,
              object.type->name,
              object.space,
              "",
              object.stack,
              object.accuracy,
              record::Origin::kAgent,
              object.borrowed,
              object.type->containment(),
              is_model ? object.model : 0,
              std::string(is_model ? object.name : "")};
  site.stamp = std::max(stamp_now(), last_mark_);
  sites_by_hash_.emplace(hash, &site);
  return site;
}

void Ledger::adjust(const Entry& entry, int64_t count, int64_t bytes) {
  Site& site = *entry.site;
  const std::lock_guard lock(site.mutex);
  record::Reading change{.count = static_cast<uint64_t>(count), .bytes = static_cast<uint64_t>(bytes)};
  if (entry.stamp == site.stamp) {
    change.young_count = change.count;
    change.young_bytes = change.bytes;
  }
  site.totals += change;
}

bool Ledger::add(const void* address, const Object& object, uint32_t count) {
  Site& site = site_for(object);
  Shard& shard = shard_for(address);
  const std::lock_guard lock(shard.mutex);
  const auto [place, is_new] = shard.entries.try_emplace(key_of(address));
  // The address is in use again, so its last object went in some way that is not hooked.
  if (!is_new) withdraw(place->second);
  const std::lock_guard site_lock(site.mutex);
  count = std::min(count, kLargestCount);
  place->second = {&site, object.bytes, count & kLargestCount, site.stamp & kLargestStamp};
  site.totals += {.count = count, .bytes = object.bytes, .young_count = count, .young_bytes = object.bytes};
  site.made += object.is_work;
  return is_new;
}

void Ledger::resize(const void* address, int64_t change) {
  Shard& shard = shard_for(address);
  const std::lock_guard lock(shard.mutex);
  const auto place = shard.entries.find(key_of(address));
  if (place == shard.entries.end()) return;
  change = std::max(change, -static_cast<int64_t>(place->second.bytes));
  place->second.bytes += static_cast<uint64_t>(change);
  adjust(place->second, 0, change);
}

std::optional<StackId> Ledger::remove(const void* address) {
  Shard& shard = shard_for(address);
  const std::lock_guard lock(shard.mutex);
  const auto entry = shard.entries.extract(key_of(address));
  shard.strangers += !entry;
  if (!entry) return std::nullopt;
  withdraw(entry.mapped());
  return entry.mapped().site->key.stack;
}

uint64_t Ledger::strangers() {
  uint64_t count = 0;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    count += shard.strangers;
  }
  return count;
}

void Ledger::clear(void (*visit)(const void*)) {
  for (Shard& shard : shards_) {
    std::unordered_map<uintptr_t, Entry> entries;
    std::unique_lock lock(shard.mutex);
    entries.swap(shard.entries);
    shard.strangers = 0;
    for (const auto& [key, entry] : entries) withdraw(entry);
    lock.unlock();
    for (const auto& [key, entry] : entries) {
      if (visit) visit(reinterpret_cast<const void*>(~key));
    }
  }
}

template <class Visit>
void Ledger::for_each_site(Visit visit) {
  for (size_t at = 0;; ++at) {
    const std::lock_guard list_lock(sites_mutex_);
    if (at == sites_.size()) return;
    const std::lock_guard lock(sites_[at].mutex);
    visit(sites_[at]);
  }
}

std::vector<record::Party> Ledger::largest(std::string_view space, size_t most, record::Level on_device) {
  std::vector<record::Party> holders;
  for_each_site([&](const Site& site) {
    // An engine's objects on a device lie inside the driver's allocations.
    const bool counted_twice = space != "host" && site.key.containment.level != on_device;
    if (site.key.space != space || !site.totals.bytes || counted_twice) return;
    holders.push_back({site.totals.count ? "held by " + with_commas(site.totals.count) : "held by parts of",
                       site.key.type, "", site.totals.bytes, site.key.stack});
  });
  std::ranges::sort(holders, std::greater{}, &record::Party::bytes);
  holders.resize(std::min(holders.size(), most));
  return holders;
}

void Ledger::list(const Census& census) {
  std::unordered_map<const Site*, uint32_t> wanted;
  for_each_site([&](const Site& site) {
    if (const auto series = site.totals.count ? census.wants(site.key) : std::nullopt) wanted.emplace(&site, *series);
  });
  if (wanted.empty()) return;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    for (const auto& [key, entry] : shard.entries) {
      const auto series = wanted.find(entry.site);
      if (series == wanted.end() || entry.count == 0 || ~key & Hidden::kBit) continue;
      // A sampled block's own size is not kept. Its weight is rounded, so this may be less than that.
      const bool is_block = entry.site->key.containment.level > record::Level::kObject && !(~key & kHandleBit);
      census.visit(series->second, {~key & ~kHandleBit, is_block ? entry.bytes / (entry.count + 1) + 1 : 0, entry.count,
                                    entry.bytes, Clock::time_point(std::chrono::milliseconds(entry.stamp))});
    }
  }
}

Clock::time_point Ledger::mark() {
  const std::lock_guard list_lock(sites_mutex_);
  last_mark_ = std::max(last_mark_ + 1, stamp_now());
  for (Site& site : sites_) {
    const std::lock_guard lock(site.mutex);
    last_mark_ = std::max(last_mark_, site.stamp + 1);
  }
  for (Site& site : sites_) {
    const std::lock_guard lock(site.mutex);
    site.totals.young_count = site.totals.young_bytes = 0;
    site.stamp = last_mark_;
  }
  return Clock::time_point(std::chrono::milliseconds(last_mark_));
}

void Ledger::contribute(record::Snapshot& snapshot) {
  uint64_t made = 0;
  const uint64_t now = stamp_now();
  for_each_site([&](Site& site) {
    // Most sampled sites only churn, and would fill the recording with series that never hold anything for long.
    const uint64_t passing = accuracy_ == record::Accuracy::kSampled ? site.totals.young_count : 0;
    const bool is_part = accuracy_ != record::Accuracy::kSampled && site.totals.bytes;
    if (site.totals.count > passing || site.totals.bytes >= kLargeAnyway || is_part)
      snapshot.rows.push_back({site.key, site.totals});
    made += site.made;
    site.totals.young_count = site.totals.young_bytes = 0;
    site.stamp = std::max(site.stamp + 1, now);
  });
  snapshot.rows.push_back({{.type = record::kActivity, .accuracy = accuracy_}, {.count = made}});
}

void Ledger::before_fork() {
  sites_mutex_.lock();
  for (Shard& shard : shards_) shard.mutex.lock();
}

// A child gets none of a device's memory, nor what a driver has pinned.
void Ledger::after_fork(bool in_child) {
  const auto is_parents = [](const Site& site) { return site.key.space != "host"; };
  if (in_child && std::ranges::any_of(sites_, is_parents)) {
    for (Shard& shard : shards_)
      std::erase_if(shard.entries, [&](const auto& entry) { return is_parents(*entry.second.site); });
    for (Site& site : sites_) {
      if (is_parents(site)) site.totals = {};
    }
  }
  for (Shard& shard : shards_) shard.mutex.unlock();
  sites_mutex_.unlock();
}

}  // namespace tenure::hook
