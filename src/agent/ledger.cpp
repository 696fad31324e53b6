#include "agent/ledger.hpp"

namespace tenure::agent {

Ledger::Site& Ledger::site_for(const engines::Object& object) {
  const uint64_t flags = static_cast<uint64_t>(object.accuracy) << 1 | uint64_t{object.borrowed};
  const uint64_t hash = mix(mix(mix(std::hash<std::string>{}(object.space), reinterpret_cast<uintptr_t>(object.type)),
                                static_cast<uint64_t>(object.stack)),
                            flags);
  const std::lock_guard lock(sites_mutex_);
  if (const auto known = sites_by_hash_.find(hash); known != sites_by_hash_.end()) return *known->second;
  Site& site = sites_.emplace_back();
  site.key = {record::Subject::kObjects, object.type,    object.space, "", object.stack, object.accuracy,
              record::Origin::kAgent,    object.borrowed};
  sites_by_hash_.emplace(hash, &site);
  return site;
}

void Ledger::adjust(const Entry& entry, int64_t count, int64_t bytes) {
  Site& site = *entry.site;
  const std::lock_guard lock(site.mutex);
  record::Reading change{.count = static_cast<uint64_t>(count), .bytes = static_cast<uint64_t>(bytes)};
  if (entry.generation == site.generation) {
    change.young_count = change.count;
    change.young_bytes = change.bytes;
  }
  site.totals += change;
}

void Ledger::add(const void* address, const engines::Object& object) {
  Site& site = site_for(object);
  Shard& shard = shard_for(address);
  const std::lock_guard lock(shard.mutex);
  const auto [place, is_new] = shard.entries.try_emplace(address);
  // The address is in use again, so its last object went in some way that is not hooked.
  if (!is_new) adjust(place->second, -1, -static_cast<int64_t>(place->second.bytes));
  const std::lock_guard site_lock(site.mutex);
  place->second = {&site, object.bytes, site.generation};
  site.totals += {.count = 1, .bytes = object.bytes, .young_count = 1, .young_bytes = object.bytes};
  ++site.made;
}

void Ledger::resize(const void* address, int64_t change) {
  Shard& shard = shard_for(address);
  const std::lock_guard lock(shard.mutex);
  const auto place = shard.entries.find(address);
  if (place == shard.entries.end()) return;
  change = std::max(change, -static_cast<int64_t>(place->second.bytes));
  place->second.bytes += static_cast<uint64_t>(change);
  adjust(place->second, 0, change);
}

void Ledger::remove(const void* address) {
  Shard& shard = shard_for(address);
  const std::lock_guard lock(shard.mutex);
  if (const auto entry = shard.entries.extract(address)) {
    adjust(entry.mapped(), -1, -static_cast<int64_t>(entry.mapped().bytes));
  }
}

void Ledger::contribute(record::Snapshot& snapshot) {
  uint64_t made = 0;
  // The list is locked for one site at a time, so that a long one holds up no hook.
  for (size_t at = 0;; ++at) {
    std::unique_lock list_lock(sites_mutex_);
    if (at == sites_.size()) break;
    Site& site = sites_[at];
    list_lock.unlock();
    std::unique_lock lock(site.mutex);
    const record::Reading totals = site.totals;
    made += site.made;
    site.totals.young_count = site.totals.young_bytes = 0;
    ++site.generation;
    lock.unlock();
    if (totals.count) snapshot.rows.push_back({site.key, totals});
  }
  snapshot.rows.push_back({{.type = record::kActivity}, {.count = made}});
}

void Ledger::before_fork() {
  sites_mutex_.lock();
  for (Shard& shard : shards_) shard.mutex.lock();
}

void Ledger::after_fork(bool) {
  for (Shard& shard : shards_) shard.mutex.unlock();
  sites_mutex_.unlock();
}

}  // namespace tenure::agent
