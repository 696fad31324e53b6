#include "record/writer.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <stdexcept>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "record/format.hpp"
#include "record/thinning.hpp"

namespace tenure::record {
namespace {

struct FileError : std::runtime_error {
  FileError(const std::string& text, int code) : std::runtime_error(text), error(code) {}

  // A file that is gone, or has reached the process's limit, will not come back.
  bool may_pass() const {
    return error == ENOSPC || error == EDQUOT || error == ENFILE || error == EIO || error == ENOMEM;
  }

  int error;
};

[[noreturn]] void fail(std::string_view action, const std::string& path) {
  const int error = errno;
  throw FileError(strf("cannot {} {}: {}", action, printable(path), errno_text(error)), error);
}

}  // namespace

void make_folders(const std::string& folder) {
  for (size_t end = folder.find('/', 1); end != std::string::npos; end = folder.find('/', end + 1)) {
    mkdir(folder.substr(0, end).c_str(), 0700);
  }
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail("create", folder);
}

Writer::Writer(const std::string& folder, const ProcessInfo& process, const StackTable& stacks, uint64_t size_limit,
               Relay relay, std::string_view prefix)
    : relay_(std::move(relay)), size_limit_(size_limit), encoder_(stacks, size_limit * 2 / 5) {
  // A process id comes again after exec, in another container, and in a later run.
  for (int attempt = 1;; ++attempt) {
    path_ = strf("{}/{}{}{}{}", folder, prefix, process.pid, attempt == 1 ? "" : strf("-{}", attempt), kFileSuffix);
    if (const std::optional<Descriptor> file = act(FileAction::kCreate, path_)) {
      if (struct stat status{}; fstat(file->get(), &status) == 0) owner_ = status.st_uid;
      break;
    }
    if (errno != EEXIST) fail("create", path_);
  }
  try {
    append_bytes(Encoder::encode(process));
  } catch (...) {
    act(FileAction::kRemove, path_);
    throw;
  }
}

void Writer::append(Duration time, const Snapshot& snapshot) {
  if (!unwritten_.empty() && !catch_up()) return;
  if (!failure_.empty()) {
    encoder_.notice(
        strf("The recording has a gap from {} to {}: {}", format_time(failed_at_), format_time(time), failure_));
    failure_.clear();
  }
  unwritten_ = encoder_.encode(time, snapshot);
  failed_at_ = time;
  catch_up();
}

// A record that was written in part reads as the end of a cut-off file, until the rest follows.
bool Writer::catch_up() try {
  if (!is_mid_record_ && size_ + unwritten_.size() > size_limit_) make_room(failed_at_, unwritten_.size());
  const Descriptor file = reopen();
  while (!unwritten_.empty()) {
    const ssize_t written = write(file.get(), unwritten_.data(), unwritten_.size());
    if (written < 0 && errno != EINTR) fail("write", path_);
    if (written <= 0) continue;
    size_ += static_cast<size_t>(written);
    unwritten_.erase(0, static_cast<size_t>(written));
    is_mid_record_ = !unwritten_.empty();
  }
  return true;
} catch (const FileError& error) {
  if (!error.may_pass()) throw;
  failure_ = error.what();
  return false;
}

void Writer::finish() {
  if (!unwritten_.empty() && !catch_up()) throw std::runtime_error(failure_);
  std::string end;
  append_record(end, RecordType::kEnd, {});
  append_bytes(end);
}

void Writer::give_up() const noexcept { chmod(path_.c_str(), 0400); }

std::optional<Descriptor> Writer::act(FileAction action, const std::string& path) const {
  std::optional<Descriptor> file = act_on_file(action, path);
  const int own_error = errno;
  needs_relay_ = !file && relay_ && own_error != EEXIST;
  if (!needs_relay_) return file;
  file = relay_.act_on_file(action, file_name(path));
  if (errno != EEXIST) errno = own_error;
  return file;
}

std::optional<Request> Writer::read_request() const {
  const std::string path = path_ + std::string(kRequestSuffix);
  const std::optional<Descriptor> file =
      needs_relay_ ? relay_.act_on_file(FileAction::kRead, file_name(path)) : act_on_file(FileAction::kRead, path);
  struct stat status{};
  // Others may be able to write to a folder that the user has named.
  if (!file || fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      (status.st_uid != 0 && status.st_uid != owner_) || static_cast<size_t>(status.st_size) > kMaxRequestSize) {
    return std::nullopt;
  }
  std::string bytes(static_cast<size_t>(status.st_size), '\0');
  return read(file->get(), bytes.data(), bytes.size()) == status.st_size ? decode_request(bytes) : std::nullopt;
}

Descriptor Writer::reopen() const {
  std::optional<Descriptor> file = act(FileAction::kOpen, path_);
  if (!file) fail("open", path_);
  return std::move(*file);
}

void Writer::append_bytes(std::string_view bytes) {
  if (!write_all(reopen().get(), bytes)) fail("write", path_);
  size_ += bytes.size();
}

// The copy replaces the file in one step, so a reader or a kill sees one whole version or the other.
void Writer::make_room(Duration duration, uint64_t needed) {
  const uint64_t budget = saturating_sub(size_limit_, encoder_.definition_bytes() + needed) / 2;
  const std::string copy_path = path_ + std::string(kCopySuffix);
  act(FileAction::kRemove, copy_path);
  const std::optional<Descriptor> copy = act(FileAction::kCreate, copy_path);
  if (!copy) fail("create", copy_path);
  uint64_t copy_size = 0;
  try {
    thin(reopen().get(), size_, duration, budget, [&](std::string_view bytes) {
      if (!write_all(copy->get(), bytes)) fail("write", copy_path);
      copy_size += bytes.size();
    });
    if (fdatasync(copy->get()) != 0 || !act(FileAction::kReplaceWithCopy, path_)) fail("replace", path_);
  } catch (...) {
    act(FileAction::kRemove, copy_path);
    throw;
  }
  size_ = copy_size;
}

}  // namespace tenure::record
