#include "runtimes/dotnet/protocol.hpp"

#include <sys/socket.h>

#include "base/utf16.hpp"

namespace tenure::runtimes::dotnet {
namespace {

struct Header {
  char magic[14] = "DOTNET_IPC_V1";
  uint16_t size = 0;
  uint8_t command_set = 0;
  uint8_t command = 0;
  uint16_t reserved = 0;
};

constexpr Header kAttachProfiler{.command_set = 3, .command = 1};
constexpr Header kApplyStartupHook{.command_set = 4, .command = 7};

template <class Value>
void append(std::string& message, const Value& value) {
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_text(std::string& message, const std::string& text) {
  const std::u16string wide = to_utf16(text);
  append(message, static_cast<uint32_t>(wide.size() + 1));
  message.append(reinterpret_cast<const char*>(wide.c_str()), 2 * (wide.size() + 1));
}

std::optional<Result> ask(int link, Header header, const std::string& body) {
  header.size = static_cast<uint16_t>(sizeof header + body.size());
  std::string message;
  append(message, header);
  message += body;
  struct {
    Header header;
    Result result = 0;
  } answer;
  const bool is_answered = send(link, message.data(), message.size(), MSG_NOSIGNAL) == std::ssize(message) &&
                           recv(link, &answer, sizeof answer, MSG_WAITALL) == sizeof answer;
  return is_answered ? std::optional(answer.result) : std::nullopt;
}

}  // namespace

std::optional<Result> attach_profiler(int link, const std::string& library, const std::string& folder) {
  constexpr uint32_t kPatienceInMilliseconds = 2000;
  std::string body;
  append(body, kPatienceInMilliseconds);
  append(body, kOwnProfiler);
  append_text(body, library);
  append(body, static_cast<uint32_t>(folder.size()));
  return ask(link, kAttachProfiler, body + folder);
}

std::optional<Result> apply_startup_hook(int link, const std::string& assembly) {
  std::string body;
  append_text(body, assembly);
  return ask(link, kApplyStartupHook, body);
}

}  // namespace tenure::runtimes::dotnet
