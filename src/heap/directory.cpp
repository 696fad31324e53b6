// Which heap serves a scope, and which object a heap charges.
#include <deque>

#include "base/text.hpp"
#include "heap/account.hpp"
#include "heap/heap.hpp"
#include "heap/lock.hpp"
#include "lifetime/immortal.hpp"

namespace tenure::heap {

// The heaps of one type. Under `tables_mutex`.
class Heap::Directory {
 public:
  Heap& find_or_add(const char* type, Handle scope) {
    if (const auto known = by_scope_.find(scope); known != by_scope_.end()) return *known->second;
    if (by_scope_.size() >= next_search_) retire_unneeded();
    if (Heap* old = oldest_unused()) {
      by_scope_.emplace(scope, old);
      retired_.pop_front();
      old->scope_ = scope;
      return *old;
    }
    std::unique_ptr<Heap> made(new Heap(type, scope));
    by_scope_.emplace(scope, made.get());
    return *made.release();
  }

 private:
  static constexpr size_t kFirstSearch = 16;

  void retire_unneeded() {
    for (auto entry = by_scope_.begin(); entry != by_scope_.end();) {
      if (lifetime::state_of(entry->first) != TENURE_STATE_DESTROYED) {
        ++entry;
        continue;
      }
      retired_.push_back(entry->second);
      entry->second->forget_objects();
      entry = by_scope_.erase(entry);
    }
    next_search_ = std::max(kFirstSearch, 2 * by_scope_.size());
  }

  // One that is still in use goes to the back. Trying two means that the queue shrinks again when such uses end.
  Heap* oldest_unused() {
    for (int tries = 0; tries < 2 && retired_.size() > kRetiredBeforeReuse; ++tries) {
      Heap* oldest = retired_.front();
      if (!oldest->pins_ && oldest->host_object_ == Handle::kNull && oldest->other_objects_.empty()) return oldest;
      retired_.push_back(oldest);
      retired_.pop_front();
      oldest->forget_objects();
    }
    return nullptr;
  }

  std::map<Handle, Heap*> by_scope_;
  std::deque<Heap*> retired_;
  size_t next_search_ = kFirstSearch;
};

Heap& Heap::of(const char* type, Handle scope) {
  lifetime::usage(scope, Space::kHost);  // refuses what is no scope
  if (lifetime::state_of(scope) != TENURE_STATE_OPEN) lifetime::fail(TENURE_CLOSED, "the engine's scope is closed");
  auto& directories = lifetime::immortal<std::map<std::string_view, Directory>>();
  const std::lock_guard lock(tables_mutex);
  return directories[type].find_or_add(type, scope);
}

// Its next block gives it one again, which shows that it is in use.
void Heap::forget_objects() {
  host_object_ = Handle::kNull;
  other_objects_.clear();
}

// Null before the first block. It may have been closed since.
Handle Heap::object_for(Space space) {
  if (space == Space::kHost) return host_object_;
  const std::lock_guard lock(tables_mutex);
  return other_objects_[space];
}

Handle Heap::open_object(Space space) {
  const Handle scope = scope_;
  const Handle known = object_for(space);
  if (known != Handle::kNull && lifetime::state_of(known) == TENURE_STATE_OPEN) return known;
  const auto publish = [&](Handle object) {
    const std::lock_guard lock(tables_mutex);
    if (scope_ != scope) return false;
    if (Handle expected = known; space == Space::kHost) return host_object_.compare_exchange_strong(expected, object);
    const auto entry = other_objects_.find(space);
    if (entry == other_objects_.end() || entry->second != known) return false;
    entry->second = object;
    return true;
  };
  try {
    const Handle made = Account::open(type_, scope, space);
    // If another thread was first, the caller finds this one closed and asks again.
    if (!publish(made)) lifetime::close(made);
    return made;
  } catch (const lifetime::Failure& failure) {
    if (failure.status != TENURE_CLOSED) throw;
  }
  notice(strf("{} was asked for memory after its scope was closed. The process scope is charged instead.", type_));
  const Handle shared = of(type_, lifetime::process_scope()).open_object(space);
  publish(shared);
  return shared;
}

}  // namespace tenure::heap
