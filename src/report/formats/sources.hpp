// The lines of source around a site.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/stack.hpp"

namespace tenure::report {

struct Sources {
  bool wanted = true;
  std::vector<std::string> folders;  // searched before the working directory
};

struct Excerpt {
  uint32_t first_line = 0;
  std::vector<std::string> lines;
  uint64_t modified_unix_ms = 0;
};

// Throws InputError for one that is no folder.
void check_source_folders(const std::vector<std::string>& folders);

// A recording can name any path, so only files that are named like source code are read.
std::optional<Excerpt> find_excerpt(const Frame& frame, const Sources& sources);

}  // namespace tenure::report
