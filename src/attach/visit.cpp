#include "attach/visit.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "attach/doors.hpp"
#include "base/text.hpp"
#include "record/format.hpp"
#include "record/reader.hpp"
#include "record/visit.hpp"

namespace tenure::attach {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<Door> find_door(const Inside& inside) {
  if (std::unique_ptr<Door> door = find_java_door(inside)) return door;
  if (std::unique_ptr<Door> door = find_dotnet_door(inside)) return door;
  return find_ptrace_door(inside.process());
}

bool has_sample(const std::string& file) try {
  return access(file.c_str(), F_OK) == 0 && !record::read_recording(file).processes.front().times.empty();
} catch (const InputError&) {
  return false;
}

}  // namespace

Visit::Visit(const Inside& inside, const std::string& libraries, const std::string& copy, IfTaken if_taken)
    : lease_{inside.process()}, file_(strf("{}/{}{}", copy, inside.process().inner_pid(), record::kFileSuffix)) {
  const Process& process = inside.process();
  process.check();
  const std::unique_ptr<Door> door = find_door(inside);
  check_filters(process);
  take_lease(inside);
  if (!lease_.is_held && if_taken == IfTaken::kRefuse)
    process.refuse(strf("another tenure is attached to it. End that, or ask with `tenure why {}`", process.pid()));
  // The lock stays with the lease's own descriptor.
  mirror_.emplace(process.user(), Descriptor(open(proc::path_through(lease_.place.folder).c_str(), O_PATH | O_CLOEXEC)),
                  copy);
  if (lease_.is_held) door->enter(agent_for(inside, libraries), lease_.place.path);
  wait_for_first_sample();
}

// An agent that has lost its command takes the lock for a moment, to remove the folder.
void Visit::take_lease(const Inside& inside) {
  const Process& process = inside.process();
  for (int attempt = 0; attempt < 20; ++attempt, usleep(5000)) {
    lease_.place = private_folder(inside, strf(".tenure-{}-{}", process.inner_pid(), process.start_time()), false);
    const int folder = lease_.place.folder.get();
    struct stat status{};
    lease_.is_held = flock(folder, LOCK_EX | LOCK_NB) == 0 && fstat(folder, &status) == 0 && status.st_nlink > 0;
    if (!lease_.is_held) continue;
    const AsUser user(process.user());
    return record::remove_files_in(folder);
  }
}

Visit::Lease::~Lease() {
  if (!is_held) return;
  try {
    const AsUser user(process.user());
    // The agent may be making a file just now.
    for (int attempt = 0; attempt < 3; ++attempt) {
      record::remove_files_in(place.folder.get());
      if (unlinkat(place.parent.get(), std::string(file_name(place.path)).c_str(), AT_REMOVEDIR) == 0) break;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the agent removes it then
  }
}

void Visit::wait_for_first_sample() {
  const Process& process = lease_.process;
  for (const Clock::time_point deadline = Clock::now() + 30s; Clock::now() < deadline; usleep(5000)) {
    update();
    if (has_sample(file_)) return;
    if (!process.is_alive()) process.refuse("it has ended meanwhile");
    const AsUser user(process.user());
    const Descriptor refusal(
        openat(lease_.place.folder.get(), record::kRefusalFile, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    std::array<char, 512> reason{};
    if (refusal && read(refusal.get(), reason.data(), reason.size() - 1) > 0) process.refuse(printable(reason.data()));
  }
  process.refuse(strf("the agent wrote nothing for 30 seconds. It needs a thread, and room in {}", lease_.place.path));
}

}  // namespace tenure::attach
