#include "attach/safe_points.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/system_calls.hpp"
#include "base/text.hpp"

namespace tenure::attach {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kRoomOnStack = 96 * kKiB;

// What borrowing a thread does to it.
enum Cost : uint8_t { kNothing, kWaitBeginsAgain, kWorkIsHeldUp, kUnsafe };

// A plain futex wait is for a lock, and may be under another.
Cost cost_at(const Position& position) {
  const auto& arguments = position.arguments;
  const auto with_timeout = [](bool has_one) { return has_one ? kWaitBeginsAgain : kNothing; };
  switch (position.system_call) {
    case -1:
      return kWorkIsHeldUp;
    case SYS_futex:
      return (arguments[1] & static_cast<uint32_t>(FUTEX_CMD_MASK)) == FUTEX_WAIT_BITSET ? kNothing : kUnsafe;
    case SYS_recvfrom:
      return arguments[3] & MSG_WAITALL ? kUnsafe : kNothing;
    case SYS_recvmsg:
      return arguments[2] & MSG_WAITALL ? kUnsafe : kNothing;
    case SYS_clock_nanosleep:
      return with_timeout(!(arguments[1] & TIMER_ABSTIME) && arguments[2] != arguments[3]);
    case SYS_nanosleep:
      return with_timeout(arguments[0] != arguments[1]);
#ifdef SYS_poll
    case SYS_select:
    case SYS_pause:
      return kNothing;
    case SYS_poll:
      return with_timeout(static_cast<int>(arguments[2]) > 0);
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
      return with_timeout(static_cast<int>(arguments[3]) > 0);
    case SYS_epoll_pwait2:
    case SYS_rt_sigtimedwait:
      return with_timeout(arguments[position.system_call == SYS_epoll_pwait2 ? 3 : 2] != 0);
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_rt_sigsuspend:
      return kNothing;
    default:
      return kUnsafe;
  }
}

// "running", or the call's number, its arguments, the stack pointer and the instruction pointer.
Position position_from(const std::string& line) {
  Position position;
  std::istringstream words(line);
  if (!(words >> position.system_call)) return {};
  for (uint64_t& argument : position.arguments) words >> std::hex >> argument;
  return position;
}

bool is_named(std::string_view path, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return file_name(path).find(part) != std::string_view::npos; });
}

bool may_end_short(long system_call) {
  constexpr long kCalls[] = {SYS_write,    SYS_writev, SYS_sendto,   SYS_sendmsg, SYS_sendmmsg,
                             SYS_sendfile, SYS_splice, SYS_recvfrom, SYS_recvmsg};
  return std::ranges::count(kCalls, system_call) > 0;
}

// Looks at the threads again and again, and stops none.
class Candidates {
 public:
  explicit Candidates(const Process& process) : process_(process) {}

  // The least disturbed first.
  std::vector<pid_t> look();
  void shun(pid_t thread) { shunned_.insert(thread); }

 private:
  struct Times {
    Clock::time_point seen = Clock::now();
    uint64_t own = 0, kernel = 0;
  };

  // /proc says only "running" of one that is copying inside a call.
  bool works_outside_kernel(pid_t thread) {
    constexpr int kFieldsBefore = 11;
    const std::string line = process_.file(strf("task/{}/stat", thread));
    std::istringstream words(line.substr(line.rfind(')') + 1));
    std::string skipped;
    for (int at = 0; at < kFieldsBefore; ++at) words >> skipped;
    Times now;
    words >> now.own >> now.kernel;
    const Times& first = first_times_.try_emplace(thread, now).first->second;
    return now.seen - first.seen >= 50ms && now.own - first.own > now.kernel - first.kernel;
  }

  const Process& process_;
  std::map<pid_t, Times> first_times_;
  std::set<pid_t> shunned_;
};

class SafePoints {
 public:
  SafePoints(const Process& process, const RemoteMemory& memory);
  bool is_safe(const Position& position) const;

 private:
  struct Area : proc::Range {
    bool is_first_stack;
    bool may_hold_locks;
    bool is_loader;
  };

  const Area* area_at(uintptr_t address) const;
  bool has_room(const Position& position) const;

  std::vector<Area> areas_;
};

SafePoints::SafePoints(const Process& process, const RemoteMemory& memory) {
  std::string_view module;
  uintptr_t base = 0;
  const std::string maps = process.file("maps");
  proc::for_each_mapping(maps, [&](const proc::Mapping& one) {
    if (one.has_file && one.offset == 0) std::tie(module, base) = std::pair(one.name, one.begin);
    const bool is_loader = file_name(one.name).starts_with("ld-");
    // Of generated code, nothing is known.
    const bool is_plain_code = one.rights[2] == 'x' && one.has_file && one.name == module && !is_loader &&
                               !is_named(one.name, {"libtenure", "libgcc_s", "libpthread"}) &&
                               !memory.function(base, "malloc");
    areas_.push_back({one, one.name == "[stack]", !is_plain_code, is_loader});
  });
}

std::vector<pid_t> Candidates::look() {
  std::vector<std::pair<Cost, pid_t>> threads;
  const Descriptor folder(open(proc::path_of(process_.pid(), "task").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  for (const std::string& name : names_in(folder.get())) {
    if (name.starts_with('.') || process_.file(strf("task/{}/comm", name)).starts_with("tenure")) continue;
    const Position position = position_from(process_.file(strf("task/{}/syscall", name)));
    const Cost cost = position.system_call == SYS_restart_syscall ? kWaitBeginsAgain : cost_at(position);
    const pid_t thread = std::stoi(name);
    if (cost == kUnsafe && may_end_short(position.system_call)) shun(thread);
    if (cost == kUnsafe || (cost == kWorkIsHeldUp && (shunned_.contains(thread) || !works_outside_kernel(thread))))
      continue;
    // Work may be waiting for the first thread, as for an event loop.
    threads.emplace_back(cost, -thread);
  }
  std::ranges::sort(threads);
  std::vector<pid_t> ids(threads.size());
  std::ranges::transform(threads, ids.begin(), [](const auto& thread) { return -thread.second; });
  return ids;
}

const SafePoints::Area* SafePoints::area_at(uintptr_t address) const {
  const auto found = std::ranges::upper_bound(areas_, address, {}, &Area::end);
  return found != areas_.end() && found->begin <= address ? &*found : nullptr;
}

// A fibre's or a goroutine's stack is small, and has no guard below it. A thread's own has its record at the top.
bool SafePoints::has_room(const Position& position) const {
  const Area* stack = area_at(position.stack);
  return stack &&
         (stack->is_first_stack || (position.thread_record > position.stack && position.thread_record < stack->end &&
                                    position.stack - stack->begin >= kRoomOnStack));
}

bool SafePoints::is_safe(const Position& position) const {
  const Area* code = area_at(position.instruction);
  return code && !code->is_loader && cost_at(position) != kUnsafe &&
         (position.system_call >= 0 || !code->may_hold_locks) && has_room(position);
}

}  // namespace

bool with_safe_thread(const Process& process, const RemoteMemory& memory, uintptr_t c_library,
                      const std::function<void(BorrowedThread&)>& use) {
  Candidates candidates(process);
  for (const Clock::time_point deadline = Clock::now() + 5s; Clock::now() < deadline && process.is_alive();) {
    const SafePoints safe_points(process, memory);
    // A thread that works mostly inside the C library has to be caught outside it.
    for (int attempt = 0; attempt < 50; ++attempt, usleep(1000)) {
      for (const pid_t thread : candidates.look()) {
        Tracee tracee(process, thread);
        BorrowedThread borrowed(tracee, memory, c_library);
        if (may_end_short(borrowed.position().ended_call)) candidates.shun(thread);
        if (!safe_points.is_safe(borrowed.position())) continue;
        use(borrowed);
        return true;
      }
    }
  }
  return false;
}

}  // namespace tenure::attach
