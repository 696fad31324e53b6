#include "runtimes/dotnet/diagnostics.hpp"

#include <glob.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <span>

#include "base/text.hpp"

namespace tenure::runtimes::dotnet {

// An earlier process with the same id may have left its socket behind.
Descriptor connect_to_runtime() {
  const char* folder = std::getenv("TMPDIR");
  glob_t found{};
  glob(strf("{}/dotnet-diagnostic-{}-*-socket", folder && *folder ? folder : "/tmp", getpid()).c_str(), 0, nullptr,
       &found);
  Descriptor connected;
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    sockaddr_un address{.sun_family = AF_UNIX};
    std::string_view(path).copy(address.sun_path, sizeof address.sun_path - 1);
    Descriptor link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    constexpr timeval kPatience{20, 0};
    ucred peer{};
    socklen_t size = sizeof peer;
    if (link && setsockopt(link.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience) == 0 &&
        setsockopt(link.get(), SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience) == 0 &&
        connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
        getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == getpid()) {
      connected = std::move(link);
      break;
    }
  }
  globfree(&found);
  return connected;
}

}  // namespace tenure::runtimes::dotnet
