#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <memory>

#include "base/text.hpp"

namespace tenure {

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string text;
  char chunk[4096];
  while (text.size() < limit) {
    const ssize_t got = read(file.get(), chunk, std::min(sizeof chunk, limit - text.size()));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return std::nullopt;
    if (got > 0) text.append(chunk, static_cast<size_t>(got));
  }
  return text;
}

std::vector<std::string> names_in(int folder) {
  constexpr size_t kMost = 65'536;
  const int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(copy < 0 ? nullptr : fdopendir(copy), closedir);
  if (!listing && copy >= 0) close(copy);
  std::vector<std::string> names;
  while (const dirent* entry = listing && names.size() < kMost ? readdir(listing.get()) : nullptr)
    names.emplace_back(entry->d_name);
  return names;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (!line.starts_with(key) || line.find_first_of(" \t", key.size()) != key.size()) continue;
    line = trimmed(line.substr(key.size()));
    uint64_t number = 0;
    if (std::from_chars(line.data(), line.data() + line.size(), number).ec != std::errc()) return std::nullopt;
    return line.ends_with("kB") ? number * 1024 : number;
  }
  return std::nullopt;
}

}  // namespace tenure
