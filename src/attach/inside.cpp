#include "attach/inside.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include "base/system_calls.hpp"
#include "base/text.hpp"

namespace tenure::attach {
namespace {

// The C library's calls would change every thread.
bool set_groups(const User& user) {
  return syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0 &&
         syscall(SYS_setresgid, -1, user.group, -1) == 0;
}

bool set_user(const User& user) { return syscall(SYS_setresuid, -1, user.id, -1) == 0; }

bool has_type(const Descriptor& file, mode_t type) {
  struct stat status{};
  return file && fstat(file.get(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

}  // namespace

AsUser::AsUser(const User& user) {
  if (geteuid() != 0 || user.id == 0) return;
  User own{0, getegid(), std::vector<gid_t>(static_cast<size_t>(getgroups(0, nullptr)))};
  getgroups(static_cast<int>(own.groups.size()), own.groups.data());
  if (!set_groups(user) || !set_user(user)) {
    const int error = errno;
    set_groups(own);
    throw InputError(strf("cannot act as user {}: {}. Run tenure as that user", user.id, errno_text(error)));
  }
  before_ = std::move(own);
}

AsUser::~AsUser() {
  const int error = errno;
  if (before_ && set_user(*before_)) set_groups(*before_);
  errno = error;
}

Inside::Inside(const Process& process)
    : process_(process),
      root_(::open(proc::path_of(process.pid(), "root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

Descriptor Inside::open(std::string_view path, int flags) const {
  const AsUser user(process_.user());
  Descriptor folder(dup(root_.get()));
  std::string last = ".";
  for (const std::filesystem::path& step : std::filesystem::path(path).lexically_normal().relative_path()) {
    if (step.empty()) continue;
    Descriptor next(step == ".." ? -1
                                 : openat(folder.get(), last.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!next) return next;
    folder = std::move(next);
    last = step;
  }
  return Descriptor(openat(folder.get(), last.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
}

Descriptor Inside::open_loaded(const std::string& path) const {
  const AsUser user(process_.user());
  // The kernel's open_how, which older headers lack.
  constexpr uint64_t kNoMagicLinks = 0x02, kInRoot = 0x10;
  const struct {
    uint64_t flags, mode, resolve;
  } how{O_PATH | O_CLOEXEC, 0, kInRoot | kNoMagicLinks};
  Descriptor place(static_cast<int>(syscall(SYS_openat2, root_.get(), path.c_str(), &how, sizeof how)));
  if (!place) place = open(path, O_PATH);
  // Opening a device may have effects.
  return has_type(place, S_IFREG) ? Descriptor(::open(proc::path_through(place).c_str(), O_RDONLY | O_CLOEXEC))
                                  : Descriptor();
}

Descriptor Inside::connect(const std::string& path) const {
  const Descriptor place = open(path, O_PATH);
  if (!has_type(place, S_IFSOCK)) return Descriptor();
  const AsUser user(process_.user());
  sockaddr_un address{.sun_family = AF_UNIX};
  proc::path_through(place).copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  constexpr timeval kPatience{10, 0};
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool is_connected = link &&
                            setsockopt(link.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience) == 0 &&
                            setsockopt(link.get(), SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience) == 0 &&
                            ::connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                            getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  return is_connected && peer.pid == process_.pid() ? std::move(link) : Descriptor();
}

}  // namespace tenure::attach
