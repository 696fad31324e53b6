// A process's own files. Root works there with the rights of that process's user, and follows none of its links.
#pragma once

#include "attach/process.hpp"

namespace tenure::attach {

// While one exists, the calling thread has that user's rights and no others.
class AsUser {
 public:
  explicit AsUser(const User& user);
  AsUser(const AsUser&) = delete;
  ~AsUser();

 private:
  std::optional<User> before_;
};

class Inside {
 public:
  explicit Inside(const Process& process);

  const Process& process() const { return process_; }
  // It sees other files than the command does.
  bool is_apart() const { return is_apart_; }

  // `path` is as the process would name it. It is not open, with errno set, if any step is a link.
  Descriptor open(std::string_view path, int flags) const;
  // A file that the process has loaded, to read. Links lead on, but never out of its root.
  Descriptor open_loaded(const std::string& path) const;
  // To a socket on which the process itself listens. Each later call on it waits for at most 10 seconds.
  Descriptor connect(const std::string& path) const;

 private:
  const Process& process_;
  Descriptor root_;
  bool is_apart_ = !process_.shares_our_files();
};

}  // namespace tenure::attach
