#include "runtimes/dotnet/diagnostics.hpp"

#include <glob.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <span>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/utf16.hpp"

namespace tenure::runtimes::dotnet {
namespace {

struct Header {
  char magic[14] = "DOTNET_IPC_V1";
  uint16_t size = 0;
  uint8_t command_set = 3;  // the profiler's
  uint8_t command = 1;      // attach
  uint16_t reserved = 0;
};

template <class Value>
void append(std::string& message, const Value& value) {
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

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

}  // namespace

std::optional<Result> attach_profiler(const Guid& type, const std::string& library) {
  constexpr uint32_t kPatienceInMilliseconds = 2000;
  const std::u16string path = to_utf16(library);
  std::string body;
  append(body, kPatienceInMilliseconds);
  append(body, type);
  append(body, static_cast<uint32_t>(path.size() + 1));
  body.append(reinterpret_cast<const char*>(path.c_str()), 2 * (path.size() + 1));
  append(body, uint32_t{0});  // the length of data for the profiler
  std::string message;
  append(message, Header{.size = static_cast<uint16_t>(sizeof(Header) + body.size())});
  message += body;

  struct {
    Header header;
    Result result = 0;
  } answer;
  const Descriptor link = connect_to_runtime();
  const bool is_answered = link &&
                           send(link.get(), message.data(), message.size(), MSG_NOSIGNAL) == std::ssize(message) &&
                           recv(link.get(), &answer, sizeof answer, MSG_WAITALL) == sizeof answer;
  return is_answered ? std::optional(answer.result) : std::nullopt;
}

}  // namespace tenure::runtimes::dotnet
