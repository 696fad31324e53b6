// Keeps a folder of the command's up to date with a recording inside the process, and passes its requests on.
#pragma once

#include <map>

#include "attach/inside.hpp"

namespace tenure::attach {

class Mirror {
 public:
  Mirror(User user, Descriptor source, std::string copy)
      : user_(std::move(user)), source_(std::move(source)), copy_(std::move(copy)) {}

  // Of the files whose names begin so. Throws std::runtime_error if the copy cannot be written.
  void update(std::string_view prefix = "");

 private:
  struct Progress {
    ino_t inode = 0;
    off_t copied = 0;
    std::string request;
  };

  void copy_recording(const std::string& name, Progress& progress);
  void pass_request(const std::string& name, Progress& progress);

  User user_;
  Descriptor source_;
  std::string copy_;
  std::map<std::string, Progress> files_;
};

}  // namespace tenure::attach
