#include "attach/process.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "base/text.hpp"

namespace tenure::attach {
namespace {

constexpr const char* kUseRun = "Start it with `tenure run` instead";

std::vector<std::string> words_in(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// Zero once it has ended.
uint64_t start_time_of(pid_t pid) {
  constexpr size_t kThreads = 17;
  constexpr size_t kStartTime = 19;
  const std::string line = proc::file_of(pid, "stat");
  const std::vector<std::string> fields = words_in(line.substr(line.rfind(')') + 1));
  if (fields.size() <= kStartTime || (fields[0] == "Z" && fields[kThreads] == "1")) return 0;
  return std::stoull(fields[kStartTime]) + 1;
}

}  // namespace

CannotEnter::CannotEnter(pid_t pid, const std::string& why)
    : InputError(strf("cannot attach to process {}: {}", pid, why)), reason(why) {}

Process::Process(pid_t pid) : pid_(pid), inner_pid_(pid), start_time_(start_time_of(pid)) {
  const std::vector<std::string> users = status("Uid:");
  const std::vector<std::string> groups = status("Gid:");
  const std::vector<std::string> leader = status("Tgid:");
  if (!start_time_ || users.size() < 2 || groups.size() < 2 || leader.empty())
    throw InputError(strf("there is no process {}", pid));
  if (leader[0] != std::to_string(pid)) throw InputError(strf("{} is a thread; its process is {}", pid, leader[0]));
  user_ = {static_cast<uid_t>(std::stoul(users[1])), static_cast<gid_t>(std::stoul(groups[1]))};
  for (const std::string& group : status("Groups:")) user_.groups.push_back(static_cast<gid_t>(std::stoul(group)));
  if (geteuid() != 0 && geteuid() != user_.id)
    throw InputError(
        strf("there is no permission for process {}, which is another user's; ask as that user, or as root", pid));
  if (const std::vector<std::string> ids = status("NSpid:"); !ids.empty()) inner_pid_ = std::stoi(ids.back());
}

bool Process::is_alive() const { return start_time_of(pid_) == start_time_; }

bool Process::shares_our_files() const {
  const auto is_same = [](const std::string& one, const char* other) {
    struct stat first{}, second{};
    return stat(one.c_str(), &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
  };
  return is_same(proc::path_of(pid_, "ns/mnt"), "/proc/self/ns/mnt") && is_same(proc::path_of(pid_, "root"), "/");
}

std::string Process::file(std::string_view name) const { return proc::file_of(pid_, name, size_t{256} << 20); }

std::vector<std::string> Process::status(std::string_view key) const {
  const std::string text = file("status");
  const size_t line = text.find('\n' + std::string(key));
  if (line == std::string::npos) return {};
  const size_t value = line + 1 + key.size();
  return words_in(text.substr(value, text.find('\n', value) - value));
}

std::optional<std::string> Process::variable(std::string_view name) const {
  const std::string environment = '\0' + file("environ");
  const size_t found = environment.find('\0' + std::string(name) + "=");
  return found == std::string::npos ? std::nullopt : std::optional<std::string>(&environment[found + name.size() + 2]);
}

std::optional<Process::Library> Process::library(std::string_view prefix) const {
  constexpr std::string_view kDeleted = " (deleted)";
  // A program may also map a library's file as data.
  std::optional<Library> found;
  bool has_code = false;
  proc::for_each_mapping(file("maps"), [&](const proc::Mapping& one) {
    if (has_code || !one.has_file || !file_name(one.name).starts_with(prefix)) return;
    const std::string_view path =
        one.name.substr(0, one.name.size() - (one.name.ends_with(kDeleted) ? kDeleted.size() : 0));
    if (one.offset == 0) found = {one.begin, std::string(path)};
    has_code = found && one.rights[2] == 'x';
  });
  return has_code ? found : std::nullopt;
}

// Before 2.34, its file is named for its version.
std::optional<Process::Library> Process::glibc() const {
  std::optional<Library> found = library("libc.so.6");
  return found ? found : library("libc-2.");
}

void Process::check() const {
  if (pid_ == getpid()) refuse("that is this command itself");
  const std::vector<std::string> state = status("State:");
  if (!state.empty() && state[0] == "T") refuse(strf("it is stopped. Let it go on first, with `kill -CONT {}`", pid_));
  if (!state.empty() && state[0] == "t") refuse("a debugger has stopped it. Let it go on first");
  if (!state.empty() && state[0] == "Z") refuse(strf("its first thread has ended. {}", kUseRun));
  if (!read_file(proc::path_of(pid_, "maps"), 1)) {
    refuse(
        "there is no permission to inspect it. Run tenure as root; in a container, that needs the capability "
        "SYS_PTRACE, as `kubectl debug --profile=general` gives");
  }
  if (library("ld-musl") || library("libc.musl"))
    refuse("it uses musl, and tenure's agent needs glibc. Run it in an image with glibc, such as Debian's");
  if (!glibc())
    refuse("it does not load glibc, as a static program does not, so the agent cannot run in it. Link it dynamically");
}

}  // namespace tenure::attach
