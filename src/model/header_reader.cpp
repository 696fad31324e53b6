#include "model/header_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure::model {

void reject_at(std::string_view path, uint64_t offset, std::string_view cause) {
  throw InputError(strf("{}: offset {}: {}", printable(path), offset, printable(cause)));
}

// O_NONBLOCK, or opening a named pipe would wait for a writer.
HeaderReader::HeaderReader(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0) {
    const int error = errno;
    throw InputError(strf("cannot read {}: {}", printable(path_), errno_text(error)));
  }
  if (!S_ISREG(status.st_mode)) throw InputError(strf("{} is not a regular file", printable(path_)));
  file_size_ = static_cast<uint64_t>(status.st_size);
  end_ = std::min(file_size_, kMaxHeaderBytes);
  window_.resize(64 * kKiB);
}

uint64_t HeaderReader::integer(size_t bytes) {
  uint64_t value = 0;
  std::memcpy(&value, take(bytes).data(), bytes);
  return value;
}

uint64_t HeaderReader::count(uint64_t item_bytes, std::string_view items) {
  const uint64_t claimed = integer(8);
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(claimed, item_bytes, &bytes) || bytes > end_ - offset_) {
    reject_overrun(offset_ - 8, strf("it claims {} {}", with_commas(claimed), items));
  }
  return claimed;
}

std::string_view HeaderReader::take(size_t bytes) {
  if (offset_ + bytes > window_end_) refill(bytes);
  const std::string_view taken(window_.data() + (offset_ - window_start_), bytes);
  offset_ += bytes;
  return taken;
}

void HeaderReader::refill(size_t bytes) {
  const size_t wanted = std::min<uint64_t>(window_.size(), end_ - offset_);
  window_start_ = window_end_ = offset_;
  while (window_end_ - window_start_ < bytes) {
    const size_t have = window_end_ - window_start_;
    const ssize_t got = pread(file_.get(), window_.data() + have, wanted - have, static_cast<off_t>(window_end_));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) reject(offset_, errno_text(errno));
    if (got == 0) reject_overrun(offset_, "more must follow");
    window_end_ += static_cast<uint64_t>(got);
  }
}

void HeaderReader::reject(uint64_t offset, std::string_view cause) const {
  reject_at(path_, offset, subject_.empty() ? std::string(cause) : strf("{}: {}", subject_, cause));
}

void HeaderReader::reject_overrun(uint64_t offset, std::string_view claim) const {
  reject(offset, file_size_ > kMaxHeaderBytes
                     ? strf("{}, past the limit of {} MiB on a header", claim, kMaxHeaderBytes / kMiB)
                     : strf("{}, but the file ends at {}: the header is cut off or corrupt", claim, file_size_));
}

}  // namespace tenure::model
