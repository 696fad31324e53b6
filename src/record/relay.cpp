#include "record/relay.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstring>

namespace tenure::record {

std::optional<Descriptor> act_on_file(FileAction action, const std::string& path) {
  if (action == FileAction::kRemove || action == FileAction::kReplaceWithCopy) {
    const int result = action == FileAction::kRemove ? unlink(path.c_str())
                                                     : std::rename((path + kCopySuffix.data()).c_str(), path.c_str());
    return result == 0 ? std::optional(Descriptor()) : std::nullopt;
  }
  const int access = action == FileAction::kRead ? O_RDONLY | O_NONBLOCK : O_RDWR | O_APPEND;
  const int creation = action == FileAction::kCreate ? O_CREAT | O_EXCL : 0;
  Descriptor file(open(path.c_str(), access | creation | O_NOFOLLOW | O_CLOEXEC, 0600));
  return file ? std::optional(std::move(file)) : std::nullopt;
}

Relay::Relay(std::string_view variable, std::string_view folder) {
  constexpr size_t kSecretLength = sizeof RelayRequest::secret;
  if (variable.size() < kNameLength + kSecretLength || variable.substr(kNameLength + kSecretLength) != folder) return;
  name_ = variable.substr(0, kNameLength);
  secret_ = variable.substr(kNameLength, kSecretLength);
}

std::optional<Descriptor> Relay::ask(RelayRequest& request, RelayAnswer& answer) const {
  constexpr timeval kPatience{5, 0};
  secret_.copy(request.secret, sizeof request.secret);
  sockaddr_un address{.sun_family = AF_UNIX};
  name_.copy(address.sun_path + 1, kNameLength);
  const auto* target = reinterpret_cast<const sockaddr*>(&address);

  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  iovec body{&answer, sizeof answer};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  const Descriptor link(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  // Binding to no name picks one, for the answer to go to.
  if (!link || bind(link.get(), target, sizeof address.sun_family) != 0 ||
      setsockopt(link.get(), SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience) != 0 ||
      setsockopt(link.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience) != 0 ||
      connect(link.get(), target, offsetof(sockaddr_un, sun_path) + 1 + kNameLength) != 0 ||
      send(link.get(), &request, sizeof request, MSG_NOSIGNAL) < 0) {
    return std::nullopt;
  }
  ssize_t received = 0;
  do {
    received = recvmsg(link.get(), &message, MSG_CMSG_CLOEXEC);
  } while (received < 0 && errno == EINTR);
  if (received != sizeof answer) return std::nullopt;

  int number = -1;
  if (const cmsghdr* passed = CMSG_FIRSTHDR(&message); passed && passed->cmsg_type == SCM_RIGHTS)
    std::memcpy(&number, CMSG_DATA(passed), sizeof number);
  Descriptor file(number);
  errno = answer.error;
  return answer.error ? std::nullopt : std::optional(std::move(file));
}

std::optional<Descriptor> Relay::act_on_file(FileAction action, std::string_view name) const {
  RelayRequest request{.action = action};
  RelayAnswer answer{};
  name.copy(request.name, sizeof request.name - 1);
  return ask(request, answer);
}

std::optional<std::vector<uint64_t>> Relay::resident_bytes(std::span<const proc::Range> ranges) const {
  std::vector<uint64_t> bytes;
  while (!ranges.empty()) {
    const size_t count = std::min(ranges.size(), RelayRequest::kMostRanges);
    RelayRequest request{.is_for_residency = true, .range_count = static_cast<uint32_t>(count)};
    RelayAnswer answer{};
    std::copy_n(ranges.begin(), count, request.ranges);
    if (!*this || !ask(request, answer)) return std::nullopt;
    bytes.insert(bytes.end(), answer.resident_bytes, answer.resident_bytes + count);
    ranges = ranges.subspan(count);
  }
  return bytes;
}

}  // namespace tenure::record
