#include "agent/walks/walks.hpp"

#include <unistd.h>

#include <cstdlib>

#include "agent/walks/one_walk.hpp"
#include "base/guest_thread.hpp"
#include "hook/barrier.hpp"
#include "runtimes/runtimes.hpp"
#include "runtimes/walk_thread.hpp"

namespace tenure::agent {
namespace {

using namespace std::chrono_literals;
using record::Occasion;

constexpr Duration kLongestWalk = 90s;
// A program that is ending is held up no longer than this.
constexpr Duration kLongestLastWalk = 5s;
constexpr int kMostAttempts = 3;

class Walks final : public record::Source {
 public:
  void prepare() override {
    std::optional<record::Request> request = hook::recorder()->read_request();
    if (request && request->is_standing) stand_by(*request);
    if (last_ == Last::kWanted) {
      if (has_standing_) result_ = walk(standing_, Occasion::kEnding, kLongestLastWalk);
      // The wait for an earlier walk is no rest of the program's.
      if (has_standing_ && result_) result_->time = ended_at_;
      last_ = Last::kDone;
    }
    if (last_ == Last::kDone || !request || !request->ticket || request->ticket == served_) return;
    const Clock::time_point began = Clock::now();
    result_ = walk(*request, request->is_standing ? Occasion::kSuspicion : Occasion::kAsked, kLongestWalk);
    is_slow_ = Clock::now() - began > kLongestLastWalk;
    // A fork ends the recorder's thread for a moment, and with it the walk.
    if (!hook::recorder()->may_go_on() && ++attempts_ < kMostAttempts) return result_.reset();
    attempts_ = 0;
    served_ = request->ticket;
  }

  void contribute(record::Snapshot& snapshot) override {
    snapshot.walk = std::exchange(result_, std::nullopt);
    if (const Duration ended = ended_at_; ended != Duration{})
      snapshot.rows.push_back({{.type = record::kShutdown}, {.count = static_cast<uint64_t>(ended / 1ms)}});
  }

  void walk_before_ending() {
    Last not_yet = Last::kNotYet;
    if (last_ == not_yet) ended_at_ = hook::recorder()->age();
    if (!has_standing_ || is_slow_ || process_ != getpid() || !last_.compare_exchange_strong(not_yet, Last::kWanted))
      return;
    const Uncancellable uncancellable;
    hook::recorder()->hurry();
    const Clock::time_point deadline = Clock::now() + kLongestLastWalk + 500ms;
    while (last_ != Last::kDone && hook::watching() && Clock::now() < deadline) usleep(1000);
  }

  void forget() override {
    has_standing_ = false;
    result_.reset();
  }

  void before_fork() override {}

  // The parent's thread may have been changing these.
  void after_fork(bool in_child) override {
    if (in_child) new (this) Walks;
  }

 private:
  enum class Last : uint8_t { kNotYet, kWanted, kDone };

  static std::optional<record::Walk> walk(const record::Request& request, Occasion occasion, Duration patience) {
    std::optional<record::Walk> result = walk_once(request, Clock::now() + patience);
    result->occasion = occasion;
    return result->holders.empty() && result->total_pause == Duration{} && occasion != Occasion::kAsked ? std::nullopt
                                                                                                        : result;
  }

  void stand_by(const record::Request& request) {
    standing_ = request;
    standing_.ticket = 0;
    has_standing_ = !request.suspects.empty();
    // Handlers run last to first, so this one comes before the destructors of the program's globals.
    if (has_standing_ && runtimes::heap_walkers().empty() && !std::exchange(has_exit_handler_, true))
      std::atexit(runtimes::before_ending);
  }

  pid_t process_ = getpid();
  record::Request standing_;
  std::optional<record::Walk> result_;
  uint64_t served_ = 0;
  int attempts_ = 0;
  bool has_exit_handler_ = false;
  std::atomic<bool> has_standing_ = false;
  std::atomic<bool> is_slow_ = false;
  std::atomic<Duration> ended_at_{};
  std::atomic<Last> last_ = Last::kNotYet;
};

}  // namespace

void start_answering_requests() {
  hook::source<Walks>();
  runtimes::on_ending([]() noexcept { hook::observe([] { hook::source<Walks>().walk_before_ending(); }); });
}

}  // namespace tenure::agent
