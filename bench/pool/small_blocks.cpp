#include <array>
#include <atomic>
#include <random>
#include <thread>

#include "pool/subject.hpp"

namespace tenure::bench {
namespace {

constexpr size_t kPairs = 400'000;
constexpr size_t kLive = 1024;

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

char* allocate_and_use(const Subject& subject, size_t bytes) {
  char* block = subject.allocate(bytes);
  *static_cast<volatile char*>(block) = 1;
  return block;
}

void replace_at_random(const Subject& subject, const std::vector<Choice>& choices) {
  std::array<char*, kLive> live{};
  for (const Choice choice : choices) {
    subject.free(live[choice.slot]);
    live[choice.slot] = allocate_and_use(subject, choice.bytes);
  }
  std::ranges::for_each(live, subject.free);
}

// One thread allocates and the other frees. They meet once for each batch, so that the queue costs little.
void hand_over(const Subject& subject, const std::vector<Choice>& choices) {
  constexpr size_t kBatch = 128;
  static_assert(kPairs % kBatch == 0 && kLive % kBatch == 0);
  alignas(64) std::array<char*, kLive> ring{};
  alignas(64) std::atomic<size_t> made{0};
  alignas(64) std::atomic<size_t> freed{0};
  const std::jthread consumer([&] {
    for (size_t first = 0; first < kPairs; freed = first += kBatch) {
      while (made == first) __builtin_ia32_pause();
      for (size_t index = first; index < first + kBatch; ++index) subject.free(ring[index % kLive]);
    }
  });
  for (size_t first = 0; first < kPairs; made = first += kBatch) {
    while (first - freed == kLive) __builtin_ia32_pause();
    for (size_t index = first; index < first + kBatch; ++index) {
      ring[index % kLive] = allocate_and_use(subject, choices[index].bytes);
    }
  }
}

}  // namespace

double time_small_blocks(const Subject& subject, const std::string& pattern) {
  const std::vector<Choice> choices = make_choices();
  const auto pass = [&] {
    if (pattern == "handed-over") return hand_over(subject, choices);
    std::jthread second;
    if (pattern == "two-threads") second = std::jthread([&] { replace_at_random(subject, choices); });
    replace_at_random(subject, choices);
  };
  return median_pass(0.2, pass) / kPairs;
}

}  // namespace tenure::bench
