// Small helpers over file descriptors. The libraries avoid iostreams, which bring locales and start-up work.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenure {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

// At most `limit` bytes of a file, such as one in /proc. Nothing, with errno set, if it cannot be read.
std::optional<std::string> read_file(const std::string& path, size_t limit = size_t{1} << 20);

// The first 65,536 entries of an open folder.
std::vector<std::string> names_in(int folder);

// False, with errno set, if not all of it was written.
bool write_all(int descriptor, std::string_view bytes);

// The number after `key` at the start of a line, as in /proc/meminfo ("MemTotal:") or memory.stat. "kB" is applied.
std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key);

}  // namespace tenure
