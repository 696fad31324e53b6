// The folder that a run records into. A supervisor may start a service with the same one again and again.
#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace tenure::cli {

struct Folder {
  std::string path;
  bool is_new = false;
  std::string earlier_run;  // where the one that was in it is now
  Descriptor lock{-1};      // tells a later run that this one goes on

  void remove_if_unused() const;
};

// Without a name, it makes one. Of the runs that it has moved aside, `most_kept` stay. Throws std::runtime_error.
Folder take_folder(const std::optional<std::string>& name, unsigned most_kept);

bool holds_recording(const std::string& folder);

}  // namespace tenure::cli
