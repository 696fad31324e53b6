#include "record/writer.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <stdexcept>

#include "base/text.hpp"
#include "record/format.hpp"
#include "record/thinning.hpp"

namespace tenure::record {
namespace {

[[noreturn]] void fail(std::string_view action, const std::string& path) {
  const int error = errno;
  throw std::runtime_error(strf("cannot {} {}: {}", action, printable(path), errno_text(error)));
}

Descriptor create_private(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

void make_folders(const std::string& folder) {
  for (size_t end = folder.find('/', 1); end != std::string::npos; end = folder.find('/', end + 1)) {
    mkdir(folder.substr(0, end).c_str(), 0700);
  }
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail("create", folder);
}

}  // namespace

Writer::Writer(const std::string& folder, const ProcessInfo& process, const StackTable& stacks, uint64_t size_limit)
    : size_limit_(size_limit), encoder_(stacks, size_limit * 2 / 5) {
  make_folders(folder);
  // A process id comes again after exec, in another container, and in a later run.
  for (int attempt = 1;; ++attempt) {
    path_ = strf("{}/{}{}{}", folder, process.pid, attempt == 1 ? "" : strf("-{}", attempt), kFileSuffix);
    if (create_private(path_)) break;
    if (errno != EEXIST) fail("create", path_);
  }
  try {
    append_bytes(Encoder::encode(process));
  } catch (...) {
    unlink(path_.c_str());
    throw;
  }
}

void Writer::append(Duration time, const Snapshot& snapshot) {
  const std::string records = encoder_.encode(time, snapshot);
  if (size_ + records.size() > size_limit_) make_room(time, records.size());
  append_bytes(records);
}

void Writer::finish() {
  std::string end;
  append_record(end, RecordType::kEnd, {});
  append_bytes(end);
}

Descriptor Writer::reopen() const {
  Descriptor file(open(path_.c_str(), O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC));
  if (!file) fail("open", path_);
  return file;
}

void Writer::append_bytes(std::string_view bytes) {
  if (!write_all(reopen().get(), bytes)) fail("write", path_);
  size_ += bytes.size();
}

// The copy replaces the file in one step, so a reader or a kill sees one whole version or the other.
void Writer::make_room(Duration duration, uint64_t needed) {
  const uint64_t budget = (size_limit_ - std::min(size_limit_, encoder_.definition_bytes() + needed)) / 2;
  const std::string copy_path = path_ + ".thinning";
  unlink(copy_path.c_str());
  const Descriptor copy = create_private(copy_path);
  if (!copy) fail("create", copy_path);
  uint64_t copy_size = 0;
  try {
    thin(reopen().get(), size_, duration, budget, [&](std::string_view bytes) {
      if (!write_all(copy.get(), bytes)) fail("write", copy_path);
      copy_size += bytes.size();
    });
    if (fdatasync(copy.get()) != 0 || std::rename(copy_path.c_str(), path_.c_str()) != 0) fail("replace", path_);
  } catch (...) {
    unlink(copy_path.c_str());
    throw;
  }
  size_ = copy_size;
}

}  // namespace tenure::record
