// Makes a stopped thread call functions. Its state goes into a signal frame on its own stack, and each function returns
// into the C library's code for ending a signal handler. So the thread finds its own way back if the command is killed.
#pragma once

#include <array>
#include <memory>

#include "attach/remote_memory.hpp"
#include "attach/tracee.hpp"

namespace tenure::attach {

// Where a thread is.
struct Position {
  uintptr_t instruction = 0;
  uintptr_t stack = 0;
  uintptr_t thread_record = 0;  // zero where only /proc was asked
  long system_call = -1;        // the one that it waits in, if any
  std::array<uint64_t, 6> arguments{};
  long ended_call = -1;  // the one that it is just leaving, if any
};

class BorrowedThread {
 public:
  // `c_library` is where that begins.
  BorrowedThread(Tracee& tracee, const RemoteMemory& memory, uintptr_t c_library);
  BorrowedThread(const BorrowedThread&) = delete;
  // A wait that the stop has interrupted begins again, whether or not anything was called.
  ~BorrowedThread();

  pid_t id() const { return tracee_.thread(); }
  const Position& position() const { return position_; }

  // `text` goes onto the stack, as the first argument. False if the call could not be made or did not end in time.
  bool call(uintptr_t function, const std::string& text, uint64_t second = 0);

  // The way back overwrites a function's result. Its own variables are still there.
  using Words = std::array<uintptr_t, 32>;
  Words left_on_stack() const;

 private:
  struct State;

  bool lay_frame();

  Tracee& tracee_;
  const RemoteMemory& memory_;
  uintptr_t c_library_;
  Position position_;
  std::unique_ptr<State> state_;
};

}  // namespace tenure::attach
