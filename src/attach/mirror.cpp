#include "attach/mirror.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <stdexcept>

#include "base/text.hpp"
#include "record/format.hpp"
#include "record/request.hpp"
#include "record/writer.hpp"

namespace tenure::attach {
namespace {

// The process decides what is in its folder, and must not fill a disk that it cannot reach itself.
constexpr size_t kMostFiles = 64;
constexpr auto kLargestFile = static_cast<off_t>(record::Writer::kSizeLimit);

bool is_recording(const std::string& name) {
  return name.ends_with(record::kFileSuffix) &&
         name.find_first_not_of("0123456789-") == name.size() - record::kFileSuffix.size();
}

}  // namespace

void Mirror::update(std::string_view prefix) {
  const std::vector<std::string> names = [&] {
    const AsUser user(user_);
    return names_in(source_.get());
  }();
  for (const std::string& name : names) {
    if (!is_recording(name) || !name.starts_with(prefix) || (files_.size() == kMostFiles && !files_.contains(name)))
      continue;
    copy_recording(name, files_[name]);
    pass_request(name, files_[name]);
  }
}

void Mirror::copy_recording(const std::string& name, Progress& progress) {
  const Descriptor file = [&] {
    const AsUser user(user_);
    return Descriptor(openat(source_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  }();
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  // Thinning replaces the file.
  const bool is_whole = status.st_ino != progress.inode || status.st_size < progress.copied;
  const off_t from = is_whole ? 0 : progress.copied;
  std::string bytes(static_cast<size_t>(std::min(status.st_size, kLargestFile) - from), '\0');
  const ssize_t got = pread(file.get(), bytes.data(), bytes.size(), from);
  if (got <= 0) return;
  bytes.resize(static_cast<size_t>(got));
  const std::string path = copy_ + "/" + name;
  const std::string draft = is_whole ? path + ".copy" : path;
  const Descriptor copy(
      open(draft.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (is_whole ? O_CREAT | O_TRUNC : O_APPEND), 0600));
  if (!copy || !write_all(copy.get(), bytes) || (is_whole && std::rename(draft.c_str(), path.c_str()) != 0))
    throw std::runtime_error(strf("cannot write {}: {}", path, errno_text(errno)));
  progress.inode = status.st_ino;
  progress.copied = from + got;
}

void Mirror::pass_request(const std::string& name, Progress& progress) {
  const std::optional<std::string> bytes = read_file(copy_ + "/" + name + std::string(record::kRequestSuffix));
  const std::optional<record::Request> request =
      bytes && *bytes != progress.request ? record::decode_request(*bytes) : std::nullopt;
  if (!request) return;
  const AsUser user(user_);
  if (record::leave_request(proc::path_through(source_) + "/" + name, *request)) progress.request = *bytes;
}

}  // namespace tenure::attach
