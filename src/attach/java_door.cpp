// HotSpot's attach mechanism, as jcmd uses it.
#include <fcntl.h>
#include <sys/socket.h>

#include <csignal>

#include "attach/doors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::attach {
namespace {

using namespace std::chrono_literals;

std::string options_of(const Process& process) {
  std::string options =
      process.variable("JAVA_TOOL_OPTIONS").value_or("") + process.variable("JDK_JAVA_OPTIONS").value_or("");
  return options + process.file("cmdline") + process.variable("_JAVA_OPTIONS").value_or("");
}

bool ends_up_with(const std::string& options, const std::string& flag, char sign) {
  const size_t last = options.rfind(flag);
  return last != std::string::npos && last > 0 && options[last - 1] == sign;
}

// The JVM's counters say so too, also where the option came from a file.
bool counters_deny_attach(const Inside& inside) {
  constexpr std::string_view kDenied{
      "sun.rt.jvmCapabilities\0"
      "0",
      24};
  std::string path;
  proc::for_each_mapping(inside.process().file("maps"), [&](const proc::Mapping& one) {
    if (one.name.find("/hsperfdata_") != std::string_view::npos) path = one.name;
  });
  const Descriptor file = inside.open_loaded(path);
  return file && read_file(proc::path_through(file)).value_or("").find(kDenied) != std::string::npos;
}

class JavaDoor final : public Door {
 public:
  explicit JavaDoor(const Inside& inside) : inside_(inside), process_(inside.process()) {
    const std::string options = options_of(process_);
    if (ends_up_with(options, "DisableAttachMechanism", '+') || counters_deny_attach(inside))
      process_.refuse("attaching is switched off. Start it without -XX:+DisableAttachMechanism, or with `tenure run`");
    if (ends_up_with(options, "EnableDynamicAgentLoading", '-')) process_.refuse(kNoAgents);
  }

  void enter(const std::string& agent, const std::string& folder) override {
    const Descriptor link = connect();
    std::string request;
    for (const std::string& word : std::vector<std::string>{"1", "load", agent, "true", folder}) request += word + '\0';
    std::string answer(1024, '\0');
    const bool is_sent = send(link.get(), request.data(), request.size(), MSG_NOSIGNAL) == std::ssize(request);
    answer.resize(static_cast<size_t>(
        std::max<ssize_t>(0, is_sent ? recv(link.get(), answer.data(), answer.size(), MSG_WAITALL) : 0)));
    if (answer.starts_with("0\nreturn code: 0") || answer.starts_with("0\n0\n")) return;
    if (answer.find("EnableDynamicAgentLoading") != std::string::npos) process_.refuse(kNoAgents);
    if (answer.empty()) process_.refuse(kNoAnswer);
    process_.refuse("the JVM did not load the agent: " + printable(trimmed(answer.substr(answer.find('\n') + 1))));
  }

 private:
  static constexpr const char* kNoAgents =
      "loading agents is switched off. Start it with -XX:+EnableDynamicAgentLoading, or with `tenure run`";
  static constexpr const char* kNoAnswer =
      "the JVM does not answer. It may be in a long pause, or its /tmp was cleaned. See whether `jcmd` gets through";

  // The signal would end a JVM that has no handler for it, as under -Xrs or early in its start.
  bool handles_quit() const {
    const std::vector<std::string> caught = process_.status("SigCgt:");
    return !caught.empty() && (std::stoull(caught[0], nullptr, 16) >> (SIGQUIT - 1) & 1);
  }

  Descriptor connect() const {
    const std::string socket = strf("/tmp/.java_pid{}", process_.inner_pid());
    if (Descriptor link = inside_.connect(socket)) return link;
    if (!handles_quit()) process_.refuse("the JVM takes no request to attach: it is still starting, or runs with -Xrs");
    // With this file there, the signal means "listen" and not "print the threads".
    const std::string trigger = strf(".attach_pid{}", process_.inner_pid());
    if (!inside_.open("/tmp/" + trigger, O_WRONLY | O_CREAT))
      process_.refuse(
          strf("the JVM's door is in its /tmp, which cannot be written: {}. Mount one there", errno_text(errno)));
    const Descriptor temporary = inside_.open("/tmp", O_PATH | O_DIRECTORY);
    Descriptor link;
    const Clock::time_point deadline = Clock::now() + 10s;
    for (const bool is_sent = kill(process_.pid(), SIGQUIT) == 0; is_sent && !link && Clock::now() < deadline;
         usleep(2000))
      link = inside_.connect(socket);
    const AsUser user(process_.user());
    unlinkat(temporary.get(), trigger.c_str(), 0);
    if (!link) process_.refuse(kNoAnswer);
    return link;
  }

  const Inside& inside_;
  const Process& process_;
};

}  // namespace

std::unique_ptr<Door> find_java_door(const Inside& inside) {
  const bool is_hotspot = inside.process().library("libjvm.so") && !inside.process().library("libj9vm");
  return is_hotspot ? std::make_unique<JavaDoor>(inside) : nullptr;
}

}  // namespace tenure::attach
