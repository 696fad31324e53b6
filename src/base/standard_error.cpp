#include "base/standard_error.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <csignal>

#include "base/files.hpp"
#include "base/guest_thread.hpp"

namespace tenure {
namespace {

using Identity = std::optional<std::pair<dev_t, ino_t>>;

Identity identity_now() {
  struct stat status{};
  return fstat(STDERR_FILENO, &status) == 0 ? Identity({status.st_dev, status.st_ino}) : std::nullopt;
}

const Identity& first_identity() {
  static const Identity identity = identity_now();
  return identity;
}

[[gnu::constructor]] void remember_at_load() { first_identity(); }

}  // namespace

void tell_host(std::string_view text) noexcept {
  const Uncancellable uncancellable;
  const int host_errno = errno;
  // It may be a closed pipe or a file at its size limit, and the signal for that is not the host's due.
  sigset_t raised;
  sigset_t before;
  sigemptyset(&raised);
  sigaddset(&raised, SIGPIPE);
  sigaddset(&raised, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &raised, &before);
  const timespec no_wait{};
  if (identity_now() == first_identity() && !write_all(STDERR_FILENO, text) && (errno == EPIPE || errno == EFBIG)) {
    sigtimedwait(&raised, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = host_errno;
}

}  // namespace tenure
