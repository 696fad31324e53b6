#include "heap/heap.hpp"

#include <set>
#include <unordered_map>

#include "base/system.hpp"
#include "base/text.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/exhaustion.hpp"
#include "lifetime/immortal.hpp"
#include "pool/misuse.hpp"
#include "pool/pools.hpp"

namespace tenure::heap {

using lifetime::Failure;
using lifetime::Shortage;

// The one lease that all live blocks of an object share.
struct Heap::Hold {
  Hold(Handle held, Space where)
      : object(held),
        space(where),
        pool(pool::pool_for(buffer::to_backend(where))),
        lease(lifetime::lease(held, {.accesses = false}).handle) {}
  Hold(const Hold&) = delete;
  ~Hold() {
    try {
      lifetime::release(lease);
    } catch (const std::exception&) {  // a failed destructor is in the recording
    }
  }

  const Handle object;
  const Space space;
  pool::Pool& pool;
  const Handle lease;
};

namespace {

// A program may die of a refusal, so these many are written out at once.
constexpr int kRefusalsFlushed = 8;

// Nothing else of tenure is called under its lock.
struct Books final : record::Source {
  void contribute(record::Snapshot& snapshot) override {
    const std::lock_guard lock(mutex);
    snapshot.rows.push_back({{.type = record::kActivity, .origin = record::Origin::kLibrary}, {.count = served}});
    snapshot.notices.insert(snapshot.notices.end(), notices.begin(), notices.end());
  }
  void before_fork() override { mutex.lock(); }
  void after_fork(bool) override { mutex.unlock(); }

  std::mutex mutex;
  std::map<std::pair<std::string_view, Handle>, Heap*> heaps;
  std::unordered_map<const void*, std::shared_ptr<Heap::Hold>> blocks;
  std::set<std::string> notices;
  uint64_t served = 0;
  record::Recorder* recorder = nullptr;
  std::atomic<StackId (*)()> locate = nullptr;
  std::atomic<int> refusals = 0;
  std::atomic<uint64_t> held_at_trim = 0;  // by the host's pool, when malloc was last trimmed
};

Books& books() { return lifetime::immortal<Books>(); }

void explain(Failure& refusal, uint64_t wanted) {
  for (const lifetime::Entry& entry : refusal.report.entries) {
    if (entry.role != TENURE_ROLE_REFUSED) continue;
    // On the first line, which is all that many logs keep.
    std::string& text = refusal.report.text;
    text.insert(std::min(text.find('\n'), text.size()),
                strf("; it needs a budget of at least {}", format_size(entry.bytes + wanted)));
  }
  if (books().refusals++ < kRefusalsFlushed && books().recorder->recording()) books().recorder->snapshot_now();
}

// Loading a model leaves much that is free in malloc, which the engine would have reused and the pool cannot. The steps
// grow with the pool, so that there are few.
void trim_malloc_if_grown(const pool::Pool& host) {
  const uint64_t held = host.usage().held_bytes;
  uint64_t before = books().held_at_trim;
  if (held > before + std::max(8 * kMiB, before / 8) && books().held_at_trim.compare_exchange_strong(before, held))
    system::trim_malloc();
}

uint64_t give_back(const Heap::Hold& hold, backend::Address address, void* stream_handle) {
  if (!buffer::on_device(hold.space)) return hold.pool.free(address, pool::Owner::kEngine);
  const backend::Stream stream{&buffer::device_of(hold.space), static_cast<backend::cuda::StreamHandle>(stream_handle)};
  return hold.pool.free(address, pool::Owner::kEngine, {&stream, 1});
}

}  // namespace

void start(record::Recorder& recorder) {
  books().recorder = &recorder;
  recorder.add(books());
}

void locate_refusals_with(StackId (*locate)()) { books().locate = locate; }

void notice(std::string_view text) {
  const std::lock_guard lock(books().mutex);
  books().notices.emplace(text);
}

Heap& Heap::of(const char* type, Handle scope) {
  lifetime::usage(scope, Space::kHost);  // refuses what is no scope
  if (lifetime::state_of(scope) != TENURE_STATE_OPEN) lifetime::fail(TENURE_CLOSED, "the engine's scope is closed");
  const std::lock_guard lock(books().mutex);
  Heap*& heap = books().heaps[{type, scope}];
  if (!heap) heap = new Heap(type, scope);
  return *heap;
}

void Heap::open() {
  hold(Space::kHost);
  books().held_at_trim = 0;  // a model is about to load
}

Handle Heap::make_object(Space space) const {
  lifetime::allocator_for(space);  // from now on, a recovery trims this space
  const auto make_in = [&](Handle owner) {
    return lifetime::create({.owner = owner, .space = space, .type = type_}, std::make_unique<lifetime::Payload>());
  };
  try {
    return make_in(scope_);
  } catch (const Failure& failure) {
    if (failure.status != TENURE_CLOSED) throw;
  }
  notice(strf("{} was asked for memory after its scope was closed. The process scope is charged instead.", type_));
  return make_in(lifetime::process_scope());
}

std::shared_ptr<Heap::Hold> Heap::hold(Space space) {
  std::unique_lock lock(books().mutex);
  Tab& tab = tabs_[space];
  if (std::shared_ptr<Hold> current = tab.hold.lock()) return current;
  const Handle known = tab.object;
  lock.unlock();
  const bool open = known != Handle::kNull && lifetime::state_of(known) == TENURE_STATE_OPEN;
  auto made = std::make_shared<Hold>(open ? known : make_object(space), space);
  lock.lock();
  tab = {made->object, made};
  return made;
}

// Charges `bytes`, and then calls `take` with the hold. If that throws, the charge is taken back.
template <class Take>
void Heap::charged(Space space, uint64_t bytes, Take take) {
  const auto attempt = [&] {
    std::shared_ptr<Hold> held;
    while (!held) {
      try {
        held = hold(space);
        // One recovery covers both the budget and the system.
        lifetime::charge_once(held->object, space, bytes);
      } catch (const Failure& failure) {
        if (failure.status != TENURE_CLOSED) throw;
        held.reset();
        const std::lock_guard lock(books().mutex);
        tabs_[space].hold.reset();
      }
    }
    try {
      take(held);
    } catch (const std::exception& error) {
      lifetime::cancel_charge(held->object, bytes);
      const auto* refusal = dynamic_cast<const backend::Error*>(&error);
      if (refusal && refusal->fault == backend::Fault::kOutOfMemory) throw Shortage{scope_, space, bytes};
      throw;
    }
  };
  books().recorder->wake();
  try {
    return attempt();
  } catch (const Shortage&) {  // only now is a stack worth its cost
  }
  const auto locate = books().locate.load();
  try {
    lifetime::with_recovery(attempt, {.type = type_, .site = locate ? locate() : StackId::kUnknown});
  } catch (Failure& refusal) {
    explain(refusal, bytes);
    throw;
  }
}

void* Heap::allocate(Space space, uint64_t bytes, bool long_lived, std::optional<backend::Stream> stream) {
  pool::Pool& pool = pool::pool_for(buffer::to_backend(space));
  void* block = nullptr;
  charged(space, pool.rounded(std::min(bytes, lifetime::kMaxObjectBytes)), [&](const std::shared_ptr<Hold>& held) {
    const backend::Address address =
        pool.allocate({.bytes = bytes, .long_lived = long_lived, .owner = pool::Owner::kEngine, .stream = stream});
    block = backend::to_pointer(address);
    try {
      const std::lock_guard lock(books().mutex);
      books().blocks.emplace(block, held);
      ++books().served;
    } catch (const std::bad_alloc&) {
      give_back(*held, address, stream ? stream->handle : nullptr);
      throw;
    }
  });
  if (space == Space::kHost && bytes >= 256 * kKiB) trim_malloc_if_grown(pool);
  return block;
}

void Heap::admit(uint64_t bytes) {
  bytes = std::min(bytes, lifetime::kMaxObjectBytes);
  // A charge that fits would count towards the peak.
  const auto fits = [&](Handle scope) {
    const lifetime::Usage usage = lifetime::usage(scope, Space::kHost);
    return usage.live_bytes + bytes <= usage.limit_bytes;
  };
  if (fits(lifetime::process_scope())) return;
  charged(Space::kHost, bytes, [&](const std::shared_ptr<Hold>& held) { lifetime::charge_less(held->object, bytes); });
}

bool Heap::free(void* block, void* stream) noexcept {
  std::unique_lock lock(books().mutex);
  const auto entry = books().blocks.extract(block);
  lock.unlock();
  if (!entry) return false;
  try {
    const Hold& hold = *entry.mapped();
    lifetime::charge_less(hold.object, give_back(hold, backend::to_address(block), stream));
  } catch (const backend::Error& error) {
    if (error.fault != backend::Fault::kForked) pool::complain(error.what());
  } catch (const std::exception& error) {
    pool::complain(error.what());
  }
  return true;
}

bool Heap::record_stream(void* block, void* stream) {
  std::unique_lock lock(books().mutex);
  const auto entry = books().blocks.find(block);
  if (entry == books().blocks.end()) return false;
  const std::shared_ptr<Hold> held = entry->second;
  lock.unlock();
  held->pool.record_stream(backend::to_address(block), pool::Owner::kEngine,
                           {&buffer::device_of(held->space), static_cast<backend::cuda::StreamHandle>(stream)});
  return true;
}

}  // namespace tenure::heap
