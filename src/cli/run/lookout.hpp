// Reads a growing recording now and then, and asks its processes for walks of their heaps. It also keeps an eye on
// those that record nothing.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <thread>

#include "cli/run/outsiders.hpp"
#include "cli/run/walk_schedule.hpp"

namespace tenure::cli {

// Differs from every earlier one.
uint64_t new_ticket();

class Lookout {
 public:
  struct Settings {
    std::string folder;
    std::vector<std::string> own;  // the patterns of --own
    bool asks_for_walks;
    bool wants_keys;
    Duration interval;  // between the agent's samples, or zero if that adapts
  };

  explicit Lookout(Settings settings)
      : settings_(std::move(settings)), outsiders_(settings_.folder, settings_.interval) {}
  // Removes its requests.
  ~Lookout();

  // Looks from now on, on a thread that has the caller's signal mask.
  void start();
  // For a program that is about to be told to end, and may not run its exit handlers. It returns within 2 seconds.
  // `meanwhile` is called over and over, and should wait a little.
  void walk_now(const std::function<void()>& meanwhile);

 private:
  struct Watched {
    WalkSchedule schedule;
    record::Request request;
    Clock::time_point due;
    Clock::time_point asked_at;
    Clock::time_point grew_at;
    uint64_t last_ticket = 0;
    bool expects_answer = false;
    uintmax_t size = 0;
    bool has_ended = false;

    bool needs_last_walk() const;
  };

  void look_around();
  void look_at(const std::string& file, Watched& watched);
  void walk_all_and_wait();

  const Settings settings_;
  Outsiders outsiders_;
  report::Symbolizer symbolizer_{false};
  std::map<std::string, Watched> watched_;

  std::atomic<bool> needs_last_walk_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool must_end_ = false;
  bool wants_walk_ = false;
  std::thread thread_;
};

}  // namespace tenure::cli
