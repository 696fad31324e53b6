#include "cli/plan/engine_child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "base/cgroup.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr uint32_t kMaxMessageBytes = 16 << 20;
constexpr off_t kQuotedBytes = 300;

bool receive_all(int socket, void* into, size_t bytes, std::optional<Clock::time_point> deadline) {
  for (size_t have = 0; have < bytes;) {
    const auto left = deadline ? std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now()) : 1h;
    if (left <= 0ms) return false;
    pollfd ready{socket, POLLIN};
    if (poll(&ready, 1, static_cast<int>(std::min<std::chrono::milliseconds>(left, 1h).count())) <= 0) continue;
    const ssize_t got = read(socket, static_cast<char*>(into) + have, bytes - have);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    have += std::max<ssize_t>(got, 0);
  }
  return true;
}

// The engine's own folder goes first, for the libraries that came with it.
std::vector<std::string> child_environment(const std::string& library) {
  constexpr std::string_view kPath = "LD_LIBRARY_PATH=";
  std::vector<std::string> variables{std::string(kPath) + fs::path(library).parent_path().native(),
                                     "ORT_DISABLE_TELEMETRY=1", "GGML_NO_BACKTRACE=1"};
  for (char** variable = environ; *variable; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with(kPath)) {
      variables.emplace_back(text);
    } else if (text.size() > kPath.size()) {
      variables.front() += strf(":{}", text.substr(kPath.size()));
    }
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

std::string last_line(int file) {
  const off_t end = lseek(file, 0, SEEK_END);
  std::string text(std::clamp<off_t>(end, 0, kQuotedBytes), '\0');
  text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), end - std::ssize(text)), 0));
  const std::string_view lines = trimmed(text);
  return std::string(lines.substr(lines.rfind('\n') + 1));
}

}  // namespace

bool send_message(int socket, const Message& message) {
  std::string packet(sizeof(uint32_t), '\0');
  for (const std::string& field : message) packet.append(field.c_str(), std::strlen(field.c_str()) + 1);
  const auto length = static_cast<uint32_t>(packet.size() - sizeof(uint32_t));
  std::memcpy(packet.data(), &length, sizeof length);
  return send(socket, packet.data(), packet.size(), MSG_NOSIGNAL) == std::ssize(packet);
}

std::optional<Message> receive_message(int socket, std::optional<Clock::time_point> deadline) {
  uint32_t length = 0;
  if (!receive_all(socket, &length, sizeof length, deadline) || length == 0 || length > kMaxMessageBytes) return {};
  std::string packet(length, '\0');
  if (!receive_all(socket, packet.data(), length, deadline)) return {};
  Message message;
  for (size_t at = 0; at < length; at += message.back().size() + 1) message.emplace_back(packet.c_str() + at);
  return message;
}

EngineOverLimit::EngineOverLimit(uint64_t bytes)
    : EngineFailure(strf("was stopped when it held {}", format_size(bytes))), resident(bytes) {}

uint64_t safe_engine_limit() { return available_memory().value_or(4 * kGiB) / 5 * 4; }

EngineChild::EngineChild(const std::string& library, uint64_t limit, bool pooled)
    : printed_(memfd_create("engine", MFD_CLOEXEC)) {
  const auto fail = [](int error) { return EngineFailure(strf("could not be started: {}", errno_text(error))); };
  int ends[2];
  if (!printed_ || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw fail(errno);
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  std::vector<std::string> words{proc::program_path(), std::string(kEngineChildWord)};
  if (pooled) {
    std::error_code error;
    std::string folder = fs::temp_directory_path(error) / "tenure-plan-XXXXXX";
    if (!mkdtemp(folder.data())) throw fail(errno);
    recording_ = folder;
    words.insert(words.begin(), {words.front(), "run", "--pool", "--holders", "never", "-o", folder + "/run", "--"});
  }
  std::vector<std::string> variables = child_environment(library);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, printed_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, printed_.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawn(&pid_, words.front().c_str(), &actions, &attributes, pointers_to(words).data(),
                                pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    if (pooled) rmdir(recording_.c_str());
    throw fail(error);
  }
  send_message(socket_.get(), {library, std::to_string(limit)});
}

EngineChild::~EngineChild() {
  stop();
  std::error_code ignored;
  if (!recording_.empty()) fs::remove_all(recording_, ignored);
}

// Returns how it ended, if that was not by this.
int EngineChild::stop() {
  int status = 0;
  if (pid_ == 0) return status;
  kill(-pid_, SIGKILL);
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return status;
}

Message EngineChild::ask(const Message& request, Duration patience) {
  if (pid_ == 0) throw EngineFailure("has ended");
  const Clock::time_point deadline = Clock::now() + std::min<Duration>(patience, 24h);
  send_message(socket_.get(), request);
  std::optional<Message> reply = receive_message(socket_.get(), deadline);
  if (reply && reply->front() == "ok") return {reply->begin() + 1, reply->end()};
  if (reply && reply->size() == 2 && reply->front() == "error") throw EngineFailure(reply->back());
  const bool late = Clock::now() >= deadline;
  const int status = stop();
  if (reply && reply->front() == "limit") throw EngineOverLimit(std::strtoull(reply->back().c_str(), nullptr, 10));
  if (late) throw EngineOutOfTime(strf("gave no answer within {}, and was stopped", format_time(patience)));
  const std::string said = last_line(printed_.get());
  throw EngineFailure(strf("{}{}{}",
                           WIFSIGNALED(status) ? strf("crashed ({})", strsignal(WTERMSIG(status)))
                                               : strf("ended with status {}", WEXITSTATUS(status)),
                           said.empty() ? "" : ": ", said));
}

}  // namespace tenure::cli
