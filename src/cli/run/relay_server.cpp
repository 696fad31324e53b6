#include "cli/run/relay_server.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <random>

#include "base/text.hpp"
#include "record/format.hpp"
#include "record/request.hpp"

namespace tenure::cli {
namespace {

using record::FileAction;
using record::RelayRequest;

std::string random_digits(size_t count) {
  std::random_device random;
  std::string digits;
  while (digits.size() < count) digits += strf("{:08x}", random());
  return digits.substr(0, count);
}

int measure(const RelayRequest& request, pid_t sender, record::RelayAnswer& answer) {
  constexpr uint64_t kLongestRange = uint64_t{1} << 40;
  const std::span ranges(request.ranges, std::min<size_t>(request.range_count, RelayRequest::kMostRanges));
  uint64_t total = 0;
  for (const proc::Range& range : ranges) total += std::min<uint64_t>(range.end - range.begin, kLongestRange);
  const auto bytes =
      total < kLongestRange ? proc::resident_bytes_in(ranges, sender, [] { return false; }) : std::nullopt;
  if (bytes) std::ranges::copy(*bytes, answer.resident_bytes);
  return bytes ? 0 : EACCES;
}

}  // namespace

RelayServer::RelayServer(std::string folder)
    : folder_(std::move(folder)),
      name_("tenure-" + random_digits(record::Relay::kNameLength - 7)),
      secret_(random_digits(sizeof RelayRequest::secret)),
      socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name_.copy(address.sun_path + 1, name_.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_.size());
  const int on = 1;
  if (setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0 ||
      bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) {
    socket_ = Descriptor();
  }
}

// The sender may have fewer rights than we have, so it gets only recordings, and none that a process with more made.
std::optional<Descriptor> RelayServer::act_on_file(const RelayRequest& request, pid_t sender) {
  const std::string name(request.name, strnlen(request.name, sizeof request.name));
  const std::string stem = name.substr(0, name.find_first_not_of("0123456789-"));
  const std::string_view ending = std::string_view(name).substr(stem.size());
  const bool is_copy = ending == strf("{}{}", record::kFileSuffix, record::kCopySuffix);
  const bool is_new = request.action == FileAction::kCreate && !is_copy;
  const bool is_own = created_.contains(stem) || stem.substr(0, stem.find('-')) == std::to_string(sender);
  const bool is_allowed = request.action == FileAction::kRead
                              ? ending == strf("{}{}", record::kFileSuffix, record::kRequestSuffix)
                              : request.action < FileAction::kRead && (ending == record::kFileSuffix || is_copy);
  errno = EACCES;
  if (stem.empty() || !is_allowed || !(is_new || is_own)) return std::nullopt;
  std::optional<Descriptor> file = record::act_on_file(request.action, folder_ + "/" + name);
  if (file && is_new) created_.insert(stem);
  return file;
}

void RelayServer::serve() {
  RelayRequest request{};
  sockaddr_un sender{};
  // Room for the credentials alone, so the kernel drops any descriptor that is sent along.
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(ucred))];
  iovec body{&request, sizeof request};
  msghdr message{&sender, sizeof sender, &body, 1, control, sizeof control, 0};
  if (recvmsg(socket_.get(), &message, 0) != sizeof request || !CMSG_FIRSTHDR(&message) ||
      secret_ != std::string_view(request.secret, sizeof request.secret)) {
    return;
  }
  ucred credentials{};
  std::memcpy(&credentials, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof credentials);

  record::RelayAnswer answer{};
  std::optional<Descriptor> file;
  if (request.is_for_residency) {
    answer.error = credentials.pid ? measure(request, credentials.pid, answer) : EACCES;
  } else {
    file = act_on_file(request, credentials.pid);
    answer.error = file ? 0 : errno;
  }
  body = {&answer, sizeof answer};
  message.msg_controllen = file && *file ? CMSG_SPACE(sizeof(int)) : 0;
  if (cmsghdr* passed = CMSG_FIRSTHDR(&message)) {
    const int number = file->get();
    *passed = {.cmsg_len = CMSG_LEN(sizeof number), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(passed), &number, sizeof number);
  }
  sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
}

}  // namespace tenure::cli
