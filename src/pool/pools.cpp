#include "pool/pools.hpp"

#include <cstdlib>
#include <map>

#include "backend/make_backend.hpp"
#include "base/fork.hpp"
#include "base/text.hpp"
#include "pool/engine_blocks.hpp"
#include "pool/misuse.hpp"
#include "pool/sweeper.hpp"

namespace tenure::pool {
namespace {

bool checking_wanted() {
  const char* value = secure_getenv("TENURE_CHECK");
  return value && *value && std::string_view(value) != "0";
}

constinit std::atomic<bool> pools_exist{false};

class Pools {
 public:
  static Pools& get() {
    static Pools& pools = *new Pools;
    return pools;
  }

  Arenas& host() { return host_; }
  EngineBlocks& engines() { return engines_; }
  Sweeper& sweeper() { return sweeper_; }
  Malloc& malloc() { return malloc_; }
  Malloc& buffers() { return buffers_; }

  Pool* find(Space space) {
    if (space == Space::host()) return &host_.main();
    const std::lock_guard lock(mutex_);
    const auto found = others_.find(space);
    return found == others_.end() ? nullptr : &found->second;
  }

  // Starting the driver can take seconds, so it happens outside the lock.
  Pool& add(Space space) {
    auto backend = backend::make_backend(space);
    const std::lock_guard lock(mutex_);
    return others_.try_emplace(space, std::move(backend), options_).first->second;
  }

  std::vector<Pool*> others() {
    std::vector<Pool*> pools;
    const std::lock_guard lock(mutex_);
    pools.reserve(others_.size());
    for (auto& [space, pool] : others_) pools.push_back(&pool);
    return pools;
  }

  std::vector<Pool*> all() {
    std::vector<Pool*> pools = others();
    host_.each([&](Pool& arena) { pools.push_back(&arena); });
    return pools;
  }

 private:
  Pools() {
    hold_across_fork(ForkRank::kPools, [] { get().before_fork(); }, [](bool in_child) { get().after_fork(in_child); });
    pools_exist = true;
  }

  bool sweep() {
    bool again = malloc_.sweep();
    again |= buffers_.sweep();
    for (Pool* pool : all()) again |= pool->sweep();
    return again;
  }

  void before_fork() {
    mutex_.lock();
    malloc_.before_fork();
    buffers_.before_fork();
    host_.before_fork();
    sweeper_.before_fork();
  }

  void after_fork(bool in_child) {
    sweeper_.after_fork(in_child);
    host_.after_fork(in_child);
    buffers_.after_fork(in_child);
    malloc_.after_fork(in_child);
    mutex_.unlock();
  }

  Sweeper sweeper_{[this] { return sweep(); }};
  const Options options_{checking_wanted(), [this] { sweeper_.wake(); }, complain};
  Arenas host_{options_};
  Malloc malloc_{host_, options_};
  Malloc buffers_{host_, options_, Owner::kBuffer};
  alignas(64) EngineBlocks engines_{host_, buffers_};
  alignas(64) std::mutex mutex_;
  std::map<Space, Pool> others_;
};

}  // namespace

Pool& pool_for(Space space) {
  Pool* pool = Pools::get().find(space);
  return pool ? *pool : Pools::get().add(space);
}

Pool* find_pool(Space space) { return pools_exist ? Pools::get().find(space) : nullptr; }

Arenas& host_arenas() { return Pools::get().host(); }
Malloc& process_malloc() { return Pools::get().malloc(); }
Malloc& buffer_malloc() { return Pools::get().buffers(); }
EngineBlocks& engine_blocks() { return Pools::get().engines(); }

std::vector<SpaceUsage> usage_by_space() {
  std::vector<SpaceUsage> spaces;
  if (!pools_exist) return spaces;
  Usage host = host_arenas().usage();
  host += process_malloc().usage();
  host += buffer_malloc().usage();
  spaces.push_back({Space::host(), host});
  for (const Pool* pool : Pools::get().others()) spaces.push_back({pool->traits().space, pool->usage()});
  return spaces;
}

uint64_t trim(Space space) {
  if (!pools_exist) return 0;
  if (space == Space::host()) return process_malloc().trim() + buffer_malloc().trim() + host_arenas().trim();
  Pool* pool = Pools::get().find(space);
  return pool ? pool->trim() : 0;
}

uint64_t trim_all() {
  uint64_t released = 0;
  for (Pool* pool : Pools::get().others()) released += pool->trim();
  return released + trim(Space::host());
}

void pause_sweeping(bool begins) noexcept {
  if (pools_exist) Pools::get().sweeper().pause(begins);
}

void release_graph_blocks() {
  for (Pool* pool : Pools::get().all()) pool->release_graph_blocks();
}

void release_context(int ordinal) {
  backend::CudaDevice& device = backend::CudaDevice::get(ordinal);
  if (device.release_context()) return;
  // A block of any space may wait for one of the device's streams, and pinned memory belongs to some context.
  for (Pool* pool : Pools::get().all()) pool->wait_for_streams(&device);
  trim(device.space());
  if (device.release_context()) return;
  trim(Space::pinned());
  if (device.release_context()) return;
  const Pool* pool = Pools::get().find(device.space());
  const Usage usage = pool ? pool->usage() : Usage{};
  const std::string holder = usage.used_blocks
                                 ? strf("{} in {}", format_size(usage.used_bytes), plural(usage.used_blocks, "block"))
                                 : "a stream, an event, pinned memory or a captured graph's memory";
  throw backend::Error(backend::Fault::kBusy, strf("the context of {} cannot be released: tenure still has {} there",
                                                   device.space().name(), holder));
}

}  // namespace tenure::pool
