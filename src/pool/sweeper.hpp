// The thread that gives idle memory back. It starts when first woken, and sleeps while there is nothing to do.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include <sys/types.h>

namespace tenure::pool {

class Sweeper {
 public:
  static constexpr std::chrono::milliseconds kTick{500};

  // `sweep` returns whether it wants another tick. This object must live as long as the process.
  explicit Sweeper(std::function<bool()> sweep) : sweep_(std::move(sweep)) {}

  void wake() noexcept;

  // Ends its thread, and keeps it away until as many calls with false have come.
  void pause(bool begins) noexcept;

  void before_fork() { mutex_.lock(); }
  void after_fork(bool in_child);

 private:
  void start() noexcept;
  void run();

  const std::function<bool()> sweep_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool started_ = false;
  bool wanted_ = false;
  int pauses_ = 0;
  pid_t thread_ = 0;
};

}  // namespace tenure::pool
