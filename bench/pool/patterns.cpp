#include <sched.h>

#include <array>
#include <atomic>
#include <random>
#include <span>
#include <thread>

#include "base/cpu.hpp"
#include "pool/subject.hpp"

namespace tenure::bench {
namespace {

constexpr size_t kPairs = 1 << 20;
constexpr size_t kLive = 1024;
constexpr size_t kLargeBytes = 64 * kKiB;
constexpr size_t kLargeLive = 16;
constexpr size_t kLargeLaps = 512;
constexpr size_t kLargeLapPairs = 4096;

struct Choice {
  uint16_t bytes;
  uint16_t slot;
};

std::vector<Choice> make_choices() {
  std::mt19937 random(1);
  std::vector<Choice> choices(kPairs);
  for (Choice& choice : choices) {
    choice = {static_cast<uint16_t>(64 + random() % (4096 - 63)), static_cast<uint16_t>(random() % kLive)};
  }
  return choices;
}

// Left to the scheduler, the two threads often share a processor, and then only wait for each other.
void pin_thread(int rank) {
  static const cpu_set_t allowed = [] {
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    return set;
  }();
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &allowed) || rank-- > 0) continue;
    cpu_set_t only{};
    CPU_SET(processor, &only);
    sched_setaffinity(0, sizeof only, &only);
    return;
  }
}

// Times the work in short stretches, so that the median leaves out those in which a thread was not running.
class Laps {
 public:
  void step(size_t pair) {
    if (pair % kLapPairs == 0) [[unlikely]]
      marks_.push_back(Clock::now());
  }

  double nanoseconds_per_pair() const {
    std::vector<double> laps;
    for (size_t lap = 1; lap < marks_.size(); ++lap) laps.push_back(to_seconds(marks_[lap] - marks_[lap - 1]));
    std::ranges::sort(laps);
    return laps[laps.size() / 2] * 1e9 / kLapPairs;
  }

 private:
  static constexpr size_t kLapPairs = 4096;
  std::vector<Clock::time_point> marks_;
};

char* allocate_and_use(const Subject& subject, size_t bytes) {
  char* block = subject.allocate(bytes);
  *static_cast<volatile char*>(block) = 1;
  return block;
}

Laps replace_at_random(const Subject& subject, const std::vector<Choice>& choices) {
  std::array<char*, kLive> live{};
  Laps laps;
  for (size_t pair = 0; const Choice choice : choices) {
    laps.step(pair++);
    subject.free(live[choice.slot]);
    live[choice.slot] = allocate_and_use(subject, choice.bytes);
  }
  for (char* block : live) subject.free(block);
  return laps;
}

// One thread allocates and the other frees. They meet once for each batch, so that the queue costs little.
Laps hand_over(const Subject& subject, const std::vector<Choice>& choices) {
  constexpr size_t kBatch = 128;
  static_assert(kPairs % kBatch == 0 && kLive % kBatch == 0);
  alignas(64) std::array<char*, kLive> ring{};
  alignas(64) std::atomic<size_t> made{0};
  alignas(64) std::atomic<size_t> freed{0};
  const std::jthread consumer([&] {
    pin_thread(1);
    for (size_t first = 0; first < kPairs; freed = first += kBatch) {
      while (made == first) __builtin_ia32_pause();
      for (size_t index = first; index < first + kBatch; ++index) subject.free(ring[index % kLive]);
    }
  });
  Laps laps;
  for (size_t first = 0; first < kPairs; made = first += kBatch) {
    laps.step(first);
    while (first - freed == kLive) __builtin_ia32_pause();
    for (size_t index = first; index < first + kBatch; ++index) {
      ring[index % kLive] = allocate_and_use(subject, choices[index].bytes);
    }
  }
  return laps;
}

}  // namespace

double time_small_blocks(const Subject& subject, const std::string& pattern) {
  const std::vector<Choice> choices = make_choices();
  pin_thread(0);
  if (pattern == "handed-over") return hand_over(subject, choices).nanoseconds_per_pair();
  std::jthread second;
  if (pattern == "two-threads") {
    second = std::jthread([&](const std::stop_token& stop) {
      pin_thread(1);
      while (!stop.stop_requested()) replace_at_random(subject, choices);
    });
  }
  replace_at_random(subject, choices);
  return replace_at_random(subject, choices).nanoseconds_per_pair();
}

// A lap starts for all threads at once, and lasts until the slowest is done, so that time spent waiting for a lock
// counts. Nothing is written, since missing the processor's cache would hide the allocator's time.
double time_large_blocks(const Subject& subject, const std::string& pattern) {
  const std::vector<Choice> choices = make_choices();
  const size_t threads = pattern == "two-threads" ? 2 : 1;
  std::atomic<size_t> arrivals = 0;
  std::vector<Clock::time_point> starts(kLargeLaps * threads);
  std::vector<Clock::time_point> ends(kLargeLaps * threads);
  const auto work = [&](size_t rank) {
    pin_thread(static_cast<int>(rank));
    std::array<char*, kLargeLive> live{};
    for (char*& block : live) block = subject.allocate(kLargeBytes);
    for (size_t lap = 0; lap < kLargeLaps; ++lap) {
      for (++arrivals; arrivals < (lap + 1) * threads;) cpu::relax();
      starts[lap * threads + rank] = Clock::now();
      for (const Choice choice : std::span(choices).first(kLargeLapPairs)) {
        subject.free(live[choice.slot % kLargeLive]);
        live[choice.slot % kLargeLive] = subject.allocate(kLargeBytes);
      }
      ends[lap * threads + rank] = Clock::now();
    }
    for (char* block : live) subject.free(block);
  };
  pin_thread(0);
  std::thread second = threads == 2 ? std::thread(work, 1) : std::thread();
  work(0);
  if (second.joinable()) second.join();

  std::vector<double> laps;
  for (size_t first = 0; first < starts.size(); first += threads) {
    const size_t last = first + threads - 1;
    laps.push_back(to_seconds(std::max(ends[first], ends[last]) - std::min(starts[first], starts[last])));
  }
  std::ranges::sort(laps);
  return laps[laps.size() / 2] * 1e9 / kLargeLapPairs;
}

}  // namespace tenure::bench
