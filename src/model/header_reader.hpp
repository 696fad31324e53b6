#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"

namespace tenure::model {

inline constexpr uint64_t kMaxHeaderBytes = 256 * kMiB;

// Throws InputError, as "PATH: offset N: CAUSE".
[[noreturn]] void reject_at(std::string_view path, uint64_t offset, std::string_view cause);

// Reads the start of a file through a small window, so that no length in the file decides an allocation.
// Every call throws InputError if it would pass the end of the file or the limit on a header.
class HeaderReader {
 public:
  explicit HeaderReader(std::string path);

  uint64_t offset() const { return offset_; }
  uint64_t file_size() const { return file_size_; }

  // What is being read, for messages.
  void now_reading(std::string subject) { subject_ = std::move(subject); }

  // A little-endian integer of up to 8 bytes.
  uint64_t integer(size_t bytes);

  // A 64-bit count, of items that follow it and take at least `item_bytes` each.
  uint64_t count(uint64_t item_bytes, std::string_view items);

  // At most 64 KiB, valid until the next call.
  std::string_view take(size_t bytes);

  // For a length that count() has accepted.
  void skip(uint64_t bytes) { offset_ += bytes; }

  [[noreturn]] void reject(uint64_t offset, std::string_view cause) const;

 private:
  void refill(size_t bytes);
  [[noreturn]] void reject_overrun(uint64_t offset, std::string_view claim) const;

  std::string path_;
  std::string subject_;
  Descriptor file_;
  uint64_t file_size_ = 0;
  uint64_t end_ = 0;
  uint64_t offset_ = 0;
  std::vector<char> window_;
  uint64_t window_start_ = 0;
  uint64_t window_end_ = 0;
};

}  // namespace tenure::model
