#include "agent/sampling/refusals.hpp"

#include "agent/sampling/sampler.hpp"
#include "base/native_stack.hpp"
#include "hook/barrier.hpp"

namespace tenure::agent {
namespace {

constexpr size_t kSmallest = 16 * kMiB;
// No machine has that much, so the size is a slip or a probe.
constexpr size_t kLargest = size_t{1} << 46;

// Without a lock, since the caller may be inside an allocator.
class Refusals final : public record::Source {
 public:
  // False once it is full.
  bool add(const record::Type& type, size_t bytes, StackId stack) {
    const size_t place = count_++;
    if (place >= first_.size()) return false;
    first_[place].bytes = bytes;
    first_[place].stack = stack;
    first_[place].type = &type;
    return true;
  }

  void contribute(record::Snapshot& snapshot) override {
    if (count_ == 0) return;
    snapshot.rows.push_back({{.type = record::kRefusals}, {.count = count_}});
    for (const Refusal& one : first_) {
      if (const record::Type* type = one.type)
        snapshot.incidents.push_back(
            {.kind = record::kOutOfMemory, .type = type->name, .bytes = one.bytes, .stack = one.stack});
    }
  }

  void forget() override {
    for (Refusal& one : first_) one.type = nullptr;
    count_ = 0;
  }

  void before_fork() override {}
  void after_fork(bool in_child) override {
    if (in_child) new (this) Refusals;
  }

 private:
  struct Refusal {
    std::atomic<const record::Type*> type = nullptr;
    uint64_t bytes = 0;
    StackId stack = StackId::kUnknown;
  };

  std::array<Refusal, 4> first_;
  std::atomic<size_t> count_ = 0;
};

}  // namespace

void start_noting_refusals() { hook::source<Refusals>(); }

void note_refusal(const record::Type& type, size_t bytes, const void* caller) noexcept {
  if (bytes < kSmallest || bytes > kLargest || hook::Unsampled::depth) return;
  hook::observe([&] {
    const Author author = author_at(caller);
    // A runtime probes for room, and the C library may hold a lock that the recorder needs.
    if ((author != Author::kUser && author != Author::kInterpreter) || in_signal_handler()) return;
    if (hook::source<Refusals>().add(type, bytes, sampled_stack(caller, author).id)) hook::recorder()->snapshot_soon();
  });
}

}  // namespace tenure::agent
