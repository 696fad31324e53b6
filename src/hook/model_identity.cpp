#include "hook/model_identity.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/stack.hpp"
#include "base/system.hpp"

namespace tenure::hook {
namespace {

uint64_t identity_of(const struct stat& file) {
  const uint64_t time = static_cast<uint64_t>(file.st_mtim.tv_sec) << 30 ^ static_cast<uint64_t>(file.st_mtim.tv_nsec);
  return mix(mix(mix(file.st_dev, file.st_ino), static_cast<uint64_t>(file.st_size)), time);
}

}  // namespace

uint64_t identity_of_file(const char* path) {
  struct stat status{};
  return path && stat(path, &status) == 0 ? identity_of(status) : 0;
}

uint64_t identity_of_open_file(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? identity_of(status) : 0;
}

uint64_t identity_of_bytes(uintptr_t address, size_t length) {
  constexpr size_t kSamples = 16;
  uint64_t hash = length;
  bool varies = false;
  for (size_t sample = 0; sample < kSamples; ++sample) {
    std::array<uint64_t, 8> words{};
    const size_t bytes = std::min(length, sizeof words);
    if (system::read_memory(address + (length - bytes) / (kSamples - 1) * sample, words.data(), bytes) != bytes)
      return 0;
    for (const uint64_t word : words) hash = mix(hash, word);
    varies |= std::ranges::count(words, words.front()) != std::ssize(words);
  }
  return varies ? hash : 0;
}

}  // namespace tenure::hook
