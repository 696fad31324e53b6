#include "attach/places.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdio>

#include "base/text.hpp"

namespace tenure::attach {
namespace {

constexpr const char* kAgent = "libtenure-agent.so";
// The agent comes last, so that it is there only if the others are.
constexpr const char* kLibraries[] = {"libtenure.so.1", "tenure-startup-hook.dll", kAgent};

bool allows_code(const Descriptor& file) {
  struct statvfs status{};
  return fstatvfs(file.get(), &status) == 0 && !(status.f_flag & ST_NOEXEC);
}

bool sees_our_file(const Inside& inside, const std::string& path) {
  const Descriptor file = inside.open(path, O_RDONLY);
  struct stat theirs{}, ours{};
  return file && fstat(file.get(), &theirs) == 0 && stat(path.c_str(), &ours) == 0 && theirs.st_dev == ours.st_dev &&
         theirs.st_ino == ours.st_ino && allows_code(file);
}

// Another command may be doing the same, and a process may have the file mapped.
bool put_file(const Place& place, const char* name, const std::string& contents) {
  if (faccessat(place.folder.get(), name, F_OK, AT_EACCESS) == 0) return true;
  const std::string draft = strf("{}-{}", name, getpid());
  const Descriptor file(openat(place.folder.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500));
  if (file && write_all(file.get(), contents) &&
      renameat(place.folder.get(), draft.c_str(), place.folder.get(), name) == 0)
    return true;
  const int error = errno;
  unlinkat(place.folder.get(), draft.c_str(), 0);
  errno = error;
  return false;
}

}  // namespace

Descriptor open_private(const User& user, const Descriptor& parent, const std::string& name) {
  Descriptor folder(openat(parent.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  const bool is_private =
      folder && fstat(folder.get(), &status) == 0 && status.st_uid == user.id && (status.st_mode & 0077) == 0;
  return is_private ? std::move(folder) : Descriptor();
}

Place private_folder(const Inside& inside, const std::string& name, bool is_for_code) {
  const AsUser user(inside.process().user());
  for (const std::string temporary : {"/tmp", "/var/tmp", "/dev/shm", "/run"}) {
    Descriptor parent = inside.open(temporary, O_PATH | O_DIRECTORY);
    if (!parent || (is_for_code && !allows_code(parent))) continue;
    mkdirat(parent.get(), name.c_str(), 0700);
    if (Descriptor folder = open_private(inside.process().user(), parent, name))
      return {strf("{}/{}", temporary, name), std::move(folder), std::move(parent)};
  }
  inside.process().refuse(
      strf("it has no /tmp, /var/tmp, /dev/shm or /run that its user may write to{}. Mount one there",
           is_for_code ? " and run code from" : ""));
}

std::string agent_for(const Inside& inside, const std::string& libraries) {
  // The loader knows it by this name, also if the file is gone.
  if (const auto loaded = inside.process().library(kAgent)) return loaded->path;
  if (sees_our_file(inside, libraries + "/" + kAgent)) return libraries + "/" + kAgent;
  std::vector<std::pair<const char*, std::string>> files;
  size_t digest = 0;
  for (const char* name : kLibraries) {
    if (auto contents = read_file(libraries + "/" + name, size_t{1} << 30)) {
      digest = digest * 31 + std::hash<std::string>{}(*contents);
      files.emplace_back(name, std::move(*contents));
    }
  }
  const Place place = private_folder(inside, strf(".tenure-agent-{}-{:x}", inside.process().user().id, digest), true);
  const AsUser user(inside.process().user());
  if (!std::ranges::all_of(files, [&](const auto& file) { return put_file(place, file.first, file.second); }))
    inside.process().refuse(strf("the agent cannot be copied to its {}: {}", place.path, errno_text(errno)));
  return place.path + "/" + kAgent;
}

}  // namespace tenure::attach
