#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace tenure {

struct ScratchFolder {
  ScratchFolder() : path(std::filesystem::temp_directory_path() / "tenure-test-XXXXXX") {
    if (!mkdtemp(path.data())) std::abort();
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::string path;
};

}  // namespace tenure
