#include "attach/visit.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <random>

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

bool locks(const Descriptor& folder) {
  struct stat status{};
  return flock(folder.get(), LOCK_EX | LOCK_NB) == 0 && fstat(folder.get(), &status) == 0 && status.st_nlink > 0;
}

// The agent may be making a file just now.
void remove_folder(const Descriptor& folder, const Descriptor& parent, std::string_view name) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    record::remove_files_in(folder.get());
    if (unlinkat(parent.get(), std::string(name).c_str(), AT_REMOVEDIR) == 0) return;
  }
}

bool has_sample(const std::string& file) try {
  return access(file.c_str(), F_OK) == 0 && !record::read_recording(file).processes.front().times.empty();
} catch (const InputError&) {
  return false;
}

}  // namespace

Visit::Visit(const Inside& inside, IfTaken if_taken) : inside_(inside), lease_{inside.process()} {
  const Process& process = inside.process();
  process.check();
  door_ = find_door(inside);
  check_filters(process);
  take_lease(inside);
  if (!lease_.is_held && if_taken == IfTaken::kRefuse)
    process.refuse(strf("another tenure is attached to it. End that, or ask with `tenure why {}`", process.pid()));
}

void Visit::begin(const std::string& libraries, const std::string& copy) {
  const Process& process = inside_.process();
  file_ = strf("{}/{}{}", copy, process.inner_pid(), record::kFileSuffix);
  // The lock stays with the lease's own descriptor.
  mirror_.emplace(process.user(), Descriptor(open(proc::path_through(lease_.place.folder).c_str(), O_PATH | O_CLOEXEC)),
                  copy);
  if (lease_.is_held) door_->enter(agent_for(inside_, libraries), lease_.place.path);
  wait_for_first_sample();
}

// Each visit has a folder of its own, since an earlier one may still be starting. An agent that has lost its command
// takes the lock for a moment, to remove that one's folder.
void Visit::take_lease(const Inside& inside) {
  const Process& process = inside.process();
  const AsUser user(process.user());
  const std::string prefix = strf(".tenure-{}-{}-", process.inner_pid(), process.start_time());
  for (int attempt = 0; attempt < 20; ++attempt, usleep(5000)) {
    Place& place = lease_.place = private_folder(inside, strf("{}{:x}", prefix, std::random_device()()), false);
    lease_.is_held = locks(place.folder);
    for (const std::string& name : names_in(place.parent.get())) {
      const bool is_other = lease_.is_held && name.starts_with(prefix) && name != file_name(place.path);
      Descriptor other = is_other ? open_private(process.user(), place.parent, name) : Descriptor();
      if (other && locks(other)) {
        remove_folder(other, place.parent, name);
      } else if (other) {
        remove_folder(place.folder, place.parent, file_name(place.path));
        place.folder = std::move(other);
        lease_.is_held = false;
      }
    }
    if (lease_.is_held) return;
  }
}

Visit::Lease::~Lease() {
  try {
    const AsUser user(process.user());
    if (is_held) remove_folder(place.folder, place.parent, file_name(place.path));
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
