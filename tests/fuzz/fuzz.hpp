// What the fuzz targets share.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace tenure::fuzz {

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

// Choices come from the end of the input, so that its start can be a real file. Once it is used up they are zero.
class Input {
 public:
  Input(const uint8_t* data, size_t size) : rest_(reinterpret_cast<const char*>(data), size) {}

  std::string_view rest() const { return rest_; }

  uint64_t bytes(int count) {
    uint64_t value = 0;
    for (; count > 0 && !rest_.empty(); --count, rest_.remove_suffix(1)) {
      value = value << 8 | static_cast<uint8_t>(rest_.back());
    }
    return value;
  }
  uint32_t below(size_t limit) { return static_cast<uint32_t>(bytes(1) % limit); }
  bool flag() { return below(2) != 0; }

  // Small numbers, and those next to a power of two, are the likeliest.
  uint64_t number() {
    const uint32_t form = below(8);
    if (form < 4) return bytes(1);
    if (form == 4) return bytes(2);
    if (form == 5) return bytes(8);
    const uint64_t power = form == 6 ? uint64_t{1} << below(64) : 0;
    return power + below(5) - 2;
  }

 private:
  std::string_view rest_;
};

// The path of a file in memory that holds `bytes` until the next call.
inline std::string file_with(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "the input can be stored");
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace tenure::fuzz
