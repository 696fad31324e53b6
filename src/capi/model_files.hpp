// A first guess of what a model's files will take in memory.
#pragma once

#include <cstdint>
#include <string>

namespace tenure::capi {

struct FileGuess {
  uint64_t weights = 0;
  uint64_t total = 0;  // with a cache and compute buffer, whose size the loader may choose
};

// The planner's figures for GGUF; otherwise the size of the file, or of a folder's weights. Throws InputError.
FileGuess guess_from_file(const std::string& path);

}  // namespace tenure::capi
