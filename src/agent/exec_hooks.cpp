// A program that has confined itself may be unable to load the agent again, or to let it run. The loader would then
// complain on its standard error, .NET would refuse to start, and a filter would kill. So what it starts goes without.
// These run in vfork children too, and so use only the stack.
#include "agent/exec_hooks.hpp"

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "agent/confinement.hpp"
#include "base/modules.hpp"
#include "base/standard_error.hpp"
#include "base/text.hpp"
#include "hook/next.hpp"
#include "record/environment.hpp"

namespace tenure::agent {
namespace {

using Words = char* const*;
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, Words, Words);

constinit hook::Next<int(const char*, Words, Words)> next_execve("execve"), next_execvpe("execvpe");
constinit hook::Next<int(const char*, Words)> next_execv("execv"), next_execvp("execvp");
// The older ones hand a file that is no program to the shell.
constinit hook::Next<Spawn> next_spawn("posix_spawn", "GLIBC_2.15"), next_spawnp("posix_spawnp", "GLIBC_2.15");

bool must_leave_agent_out() {
  if (is_sealed()) return true;
  if (!is_confined()) return false;
  const int host_errno = errno;
  const bool readable = access(module_name_at(&next_execve), R_OK) == 0;
  errno = host_errno;
  if (!readable)
    tell_host("tenure: a program is not watched, because its user or its sandbox cannot read tenure's files\n");
  return !readable;
}

// `tenure run` puts its own files first in each list. Returns what follows them.
std::string_view without_ours(std::string_view list) {
  for (;;) {
    const std::string_view name = file_name(list.substr(0, list.find(':')));
    if (!name.starts_with("libtenure-agent") && name != "tenure-startup-hook.dll") return list;
    list.remove_prefix(std::min(list.size(), list.substr(0, list.find(':')).size() + 1));
  }
}

template <class Start>
[[gnu::noinline]] int without_agent(Words environment, Start start) {
  size_t count = 0;
  while (environment && environment[count]) ++count;
  auto** const kept = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  char** next = kept;
  for (size_t at = 0; at < count; ++at) {
    const std::string_view entry = environment[at];
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name == record::kFolderVariable) continue;
    if ((name != "LD_PRELOAD" && name != "DOTNET_STARTUP_HOOKS") || name.size() == entry.size()) {
      *next++ = environment[at];
    } else if (const std::string_view rest = without_ours(entry.substr(name.size() + 1)); !rest.empty()) {
      char* copy = *next++ = static_cast<char*>(alloca(name.size() + rest.size() + 2));
      entry.copy(copy, name.size() + 1);
      std::memcpy(copy + name.size() + 1, rest.data(), rest.size() + 1);
    }
  }
  *next = nullptr;
  return start(kept);
}

template <class Start>
int start_with(Words environment, Start start) {
  return must_leave_agent_out() ? without_agent(environment, start) : start(environment);
}

}  // namespace

void prepare_for_exec() {
  next_execve.get();
  next_execvpe.get();
  next_execv.get();
  next_execvp.get();
  next_spawn.get();
  next_spawnp.get();
}

#pragma GCC visibility push(default)
extern "C" {

int execve(const char* path, Words words, Words environment) noexcept {
  return start_with(environment, [&](Words used) { return next_execve.get()(path, words, used); });
}

int execvpe(const char* file, Words words, Words environment) noexcept {
  return start_with(environment, [&](Words used) { return next_execvpe.get()(file, words, used); });
}

int execv(const char* path, Words words) noexcept {
  if (!must_leave_agent_out()) return next_execv.get()(path, words);
  return without_agent(environ, [&](Words used) { return next_execve.get()(path, words, used); });
}

int execvp(const char* file, Words words) noexcept {
  if (!must_leave_agent_out()) return next_execvp.get()(file, words);
  return without_agent(environ, [&](Words used) { return next_execvpe.get()(file, words, used); });
}

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, Words words, Words environment) {
  return start_with(environment,
                    [&](Words used) { return next_spawn.get()(child, path, actions, attributes, words, used); });
}

int posix_spawnp(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, Words words, Words environment) {
  return start_with(environment,
                    [&](Words used) { return next_spawnp.get()(child, file, actions, attributes, words, used); });
}
}
#pragma GCC visibility pop

}  // namespace tenure::agent
