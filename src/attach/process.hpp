// A running process that the command wants to enter, as /proc shows it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/proc.hpp"

namespace tenure::attach {

// The process is as it was. The text has the reason and the remedy.
struct CannotEnter : InputError {
  CannotEnter(pid_t pid, const std::string& why);
  std::string reason;
};

struct User {
  uid_t id = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
};

class Process {
 public:
  // Throws InputError if there is none, or it is another user's.
  explicit Process(pid_t pid);

  pid_t pid() const { return pid_; }
  // In its own namespace.
  pid_t inner_pid() const { return inner_pid_; }
  // With the id, it tells this process from a later one.
  uint64_t start_time() const { return start_time_; }
  const User& user() const { return user_; }

  bool is_alive() const;
  bool shares_our_files() const;
  std::string file(std::string_view name) const;
  // The words of a line of its status, such as "NSpid:".
  std::vector<std::string> status(std::string_view key) const;
  std::optional<std::string> variable(std::string_view name) const;

  struct Library {
    uintptr_t base;
    std::string path;
  };
  // The first whose file's name begins so.
  std::optional<Library> library(std::string_view prefix) const;
  std::optional<Library> glibc() const;

  // Throws CannotEnter for what no door can get past.
  void check() const;
  [[noreturn]] void refuse(const std::string& reason) const { throw CannotEnter(pid_, reason); }

 private:
  pid_t pid_;
  pid_t inner_pid_;
  uint64_t start_time_;
  User user_;
};

}  // namespace tenure::attach
