#include "buffer/pending.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/fork.hpp"
#include "base/guest_thread.hpp"
#include "lifetime/reaper.hpp"

namespace tenure::buffer {
namespace {

// Events are polled, because a stream's callbacks stall it, and never run after a device is lost.
constexpr Duration kPollInterval = std::chrono::milliseconds(1);
constexpr unsigned kIdlePolls = 100;

struct Waiter {
  Mark mark;  // null once it is passed
  Handle lease = Handle::kNull;
  Handle object = Handle::kNull;
  Extent memory;
  std::function<void()> note;
  uint64_t number = 0;
};

void drain(bool wait);

void finish_leases(const std::vector<Handle>& leases) {
  for (const Handle lease : leases) {
    try {
      lifetime::finish_lease(lease);
    } catch (const lifetime::Failure&) {  // a destructor's, which is recorded
    }
  }
}

class Waiters {
 public:
  static Waiters& get() {
    static Waiters& waiters = *new Waiters;
    return waiters;
  }

  void add(const Queue& queue, Waiter waiter) {
    const std::lock_guard lock(mutex_);
    waiter.number = ++added_;
    by_queue_[queue.number()].push_back(std::move(waiter));
    if (!watching_) watching_ = start_guest_thread("tenure-streams", [this] { watch(); }) == 0;
  }

  // A waiter stays listed until its lease has ended, so that no caller returns while another thread is about to do it.
  void finish_done() {
    std::vector<Handle> leases;
    std::vector<std::pair<uint64_t, uint64_t>> last_passed;  // by queue
    std::unique_lock lock(mutex_);
    for (auto& [queue, waiters] : by_queue_) {
      uint64_t last = 0;
      for (Waiter& waiter : waiters) {
        if (!pass(waiter)) break;
        if (waiter.lease != Handle::kNull) leases.push_back(waiter.lease);
        last = waiter.number;
      }
      if (last) last_passed.emplace_back(queue, last);
    }
    lock.unlock();
    finish_leases(leases);
    lock.lock();
    for (const auto& [queue, last] : last_passed) {
      const auto found = by_queue_.find(queue);
      if (found == by_queue_.end()) continue;
      std::deque<Waiter>& waiters = found->second;
      while (!waiters.empty() && waiters.front().number <= last) waiters.pop_front();
      if (waiters.empty()) by_queue_.erase(found);
    }
  }

  template <class Wanted>
  void wait_for(Wanted wanted) {
    std::vector<std::pair<Mark, Handle>> marks;
    std::unique_lock lock(mutex_);
    for (const auto& [queue, waiters] : by_queue_) {
      for (const Waiter& waiter : waiters) {
        if (waiter.mark) marks.emplace_back(waiter.mark, waiter.object);
      }
    }
    lock.unlock();
    for (const auto& [mark, object] : marks) {
      try {
        if (wanted(*mark, object)) mark->wait();
      } catch (const backend::Error&) {  // a lost device's work counts as done
      }
    }
  }

  // The newest of each queue.
  std::vector<Mark> marks_on(Extent memory) {
    std::vector<Mark> marks;
    const std::lock_guard lock(mutex_);
    for (const auto& [queue, waiters] : by_queue_) {
      const auto last = std::find_if(waiters.rbegin(), waiters.rend(),
                                     [&](const Waiter& waiter) { return waiter.memory.overlaps(memory); });
      if (last != waiters.rend() && last->mark) marks.push_back(last->mark);
    }
    return marks;
  }

  void add_graph_lease(Handle lease) {
    const std::lock_guard lock(mutex_);
    graph_leases_.push_back(lease);
  }

  std::vector<Handle> take_graph_leases() {
    const std::lock_guard lock(mutex_);
    return std::exchange(graph_leases_, {});
  }

 private:
  Waiters() {
    hold_across_fork(
        ForkRank::kStreamWaiters, [] { get().mutex_.lock(); },
        [](bool in_child) {
          if (in_child) get().watching_ = false;
          get().mutex_.unlock();
        });
    lifetime::stream_drainer = drain;
  }

  static bool pass(Waiter& waiter) {
    if (waiter.mark && !waiter.mark->done()) return false;
    if (waiter.note) std::exchange(waiter.note, nullptr)();
    waiter.mark.reset();
    return true;
  }

  void watch() {
    for (unsigned idle = 0;;) {
      std::this_thread::sleep_for(kPollInterval);
      std::unique_lock lock(mutex_);
      idle = by_queue_.empty() ? idle + 1 : 0;
      watching_ = idle < kIdlePolls;
      if (!watching_) return;
      if (posted_ || std::ranges::none_of(by_queue_, [](auto& queue) { return pass(queue.second.front()); })) continue;
      lock.unlock();
      posted_ = true;
      try {
        lifetime::post_to_reaper([this] {
          posted_ = false;
          finish_done();
        });
      } catch (const std::bad_alloc&) {
        posted_ = false;
      }
    }
  }

  std::mutex mutex_;
  std::map<uint64_t, std::deque<Waiter>> by_queue_;
  std::vector<Handle> graph_leases_;
  uint64_t added_ = 0;
  bool watching_ = false;
  std::atomic<bool> posted_{false};
};

// Only a closed object's memory comes back by waiting.
void drain(bool wait) {
  if (wait) {
    Waiters::get().wait_for([](const backend::Event&, Handle object) {
      return object != Handle::kNull && lifetime::state_of(object) != TENURE_STATE_OPEN;
    });
  }
  finish_done_work();
}

}  // namespace

void finish_lease_after(const Queue& queue, Mark mark, Handle lease, Handle object, Extent memory) {
  Waiters::get().add(queue, {.mark = std::move(mark), .lease = lease, .object = object, .memory = memory});
}

void order_after_work_on(Extent memory, const Queue* queue) {
  for (const Mark& mark : Waiters::get().marks_on(memory)) {
    if (!mark->done()) queue ? queue->stream().wait_for(*mark) : mark->wait();
  }
}

void keep_lease_for_graphs(Handle lease) { Waiters::get().add_graph_lease(lease); }

void finish_graph_leases() { finish_leases(Waiters::get().take_graph_leases()); }

void note_after(const Queue& queue, Mark mark, std::function<void()> note) {
  Waiters::get().add(queue, {.mark = std::move(mark), .note = std::move(note)});
}

void finish_done_work() { Waiters::get().finish_done(); }

void finish_work_on(const backend::CudaDevice& device) {
  Waiters::get().wait_for([&](const backend::Event& mark, Handle) { return &mark.device() == &device; });
  finish_done_work();
}

}  // namespace tenure::buffer
