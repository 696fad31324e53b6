// Threads that run inside someone else's process.
#pragma once

#include <pthread.h>

#include <functional>

#include "base/units.hpp"

namespace tenure {

// Starts a thread that receives none of the host's signals and does not keep the process alive when the host's
// last thread ends. `name` is at most 15 characters. An exception ends `body` quietly.
// Returns 0, or the errno that says why there is no thread.
int start_guest_thread(const char* name, std::function<void()> body);

// The same for a task that outlives its thread. That thread then calls neither malloc nor free, unless `body` does.
struct GuestTask {
  const char* name;
  std::function<void()> body;
};
int start_guest_thread(GuestTask& task);

// A thread of tenure's counts against the user's limit, and might take the place of one that the program needs. Zero
// means this process.
bool has_room_for_thread(pid_t process = 0);

// The process's threads, without guests.
unsigned count_host_threads();

// For each step of a long job. It naps now and then, so that a thread of the host that wants this processor need not
// wait for a whole time slice.
void give_way();

// The kernel goes on counting a thread for a moment after it has returned. False if it still does at the deadline.
bool wait_until_gone(pid_t thread, Clock::time_point deadline);

// Gives the calling thread an empty descriptor table of its own, so that its files cannot be closed by the host,
// take a number that the host expects, or leak to children. Before Linux 5.9 it does nothing.
void use_private_descriptors();

// The host may cancel its thread, and does not expect that to act inside a hook that waits, reads or writes.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }
  Uncancellable(const Uncancellable&) = delete;

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace tenure
