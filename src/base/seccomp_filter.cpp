#include "base/seccomp_filter.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "base/cpu.hpp"
#include "base/system.hpp"
#include "base/system_calls.hpp"

namespace tenure {
namespace {

struct Call {
  int number;
  std::array<uint64_t, 4> arguments{};
};

constexpr uint64_t kAnyAddress = 0x7f0000000000;
constexpr auto kHere = static_cast<uint64_t>(AT_FDCWD);
constexpr uint64_t kThreadFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND | CLONE_THREAD |
                                  CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;

// What the agent calls, with arguments of the kind that filters look at. A test compares this with a trace.
constexpr Call kEssential[] = {
    {SYS_clone, {kThreadFlags, kAnyAddress}},
    {SYS_exit},
    {SYS_futex, {kAnyAddress, FUTEX_WAIT_PRIVATE}},
    {SYS_futex, {kAnyAddress, FUTEX_WAKE_PRIVATE}},
    {SYS_futex, {kAnyAddress, FUTEX_WAIT_BITSET_PRIVATE}},
    {SYS_mmap, {0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS}},
    {SYS_mmap, {0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK}},
    {SYS_mprotect, {kAnyAddress, 4096, PROT_READ | PROT_WRITE}},
    {SYS_munmap, {kAnyAddress}},
    {SYS_rt_sigprocmask},
    {SYS_getpid},
    {SYS_gettid},
    {SYS_openat, {kHere, kAnyAddress, O_RDONLY | O_CLOEXEC}},
    {SYS_openat, {kHere, kAnyAddress, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC}},
    {SYS_read, {3}},
    {SYS_write, {3}},
    {SYS_close, {3}},
    {SYS_rseq},
};

// These may fail, as long as the process lives.
constexpr Call kOptional[] = {
    {SYS_clone3},
    {SYS_set_robust_list},
    {SYS_get_robust_list},
    {SYS_rt_sigaction},
    {SYS_rt_sigtimedwait},
    {SYS_tgkill},
    {SYS_getppid},
    {SYS_getuid},
    {SYS_uname},
    {SYS_prctl, {PR_SET_NAME}},
    {SYS_prlimit64, {0, RLIMIT_NPROC}},
    {SYS_madvise, {kAnyAddress, 4096, MADV_DONTNEED}},
    {SYS_brk},
    {SYS_membarrier},
    {SYS_sched_yield},
    {SYS_clock_gettime},
    {SYS_clock_nanosleep},
    {SYS_close_range},
    {SYS_pread64, {3}},
    {SYS_getdents64, {3}},
    {SYS_newfstatat},
    {SYS_fstat},
    {SYS_fdatasync, {3}},
    {SYS_getcwd},
#ifdef SYS_access
    {SYS_access},
    {SYS_readlink},
    {SYS_mkdir},
    {SYS_unlink},
    {SYS_rename},
#else
    {SYS_faccessat},
    {SYS_readlinkat},
    {SYS_mkdirat},
    {SYS_unlinkat},
    {SYS_renameat},
#endif
    {SYS_process_vm_writev},
    {SYS_socket, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC}},
    {SYS_bind},
    {SYS_connect},
    {SYS_setsockopt, {3, SOL_SOCKET}},
    {SYS_sendto},
    {SYS_recvmsg},
};

constexpr Call kForVisits[] = {
    {SYS_rt_sigreturn},
    {SYS_flock, {3}},
    {SYS_unlinkat, {3}},
#ifdef SYS_rmdir
    {SYS_rmdir},
#endif
};

uint32_t calculate(uint16_t code, uint32_t left, uint32_t right) {
  switch (BPF_OP(code)) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      return right ? left / right : 0;
    case BPF_OR:
      return left | right;
    case BPF_AND:
      return left & right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << right % 32;
    case BPF_RSH:
      return left >> right % 32;
    default:
      return -left;
  }
}

size_t jump_distance(const sock_filter& step, uint32_t left, uint32_t right) {
  const int test = BPF_OP(step.code);
  if (test == BPF_JA) return step.k;
  const bool holds = test == BPF_JEQ   ? left == right
                     : test == BPF_JGT ? left > right
                     : test == BPF_JGE ? left >= right
                                       : (left & right) != 0;
  return holds ? step.jt : step.jf;
}

// Runs the filter as the kernel would. Its jumps only go forwards.
uint32_t action_for(std::span<const sock_filter> filter, const Call& call) {
  seccomp_data data{.nr = call.number, .arch = cpu::kAuditArchitecture, .instruction_pointer = kAnyAddress};
  std::ranges::copy(call.arguments, data.args);
  uint32_t words[sizeof data / sizeof(uint32_t)];
  std::memcpy(words, &data, sizeof data);
  uint32_t memory[BPF_MEMWORDS] = {};
  uint32_t accumulator = 0;
  uint32_t index = 0;
  for (size_t at = 0; at < filter.size(); ++at) {
    const sock_filter& step = filter[at];
    const uint32_t operand = BPF_SRC(step.code) == BPF_X ? index : step.k;
    const int mode = BPF_MODE(step.code);
    const uint32_t loaded = mode == BPF_ABS   ? words[step.k / 4 % std::size(words)]
                            : mode == BPF_MEM ? memory[step.k % BPF_MEMWORDS]
                            : mode == BPF_LEN ? static_cast<uint32_t>(sizeof data)
                                              : step.k;
    switch (BPF_CLASS(step.code)) {
      case BPF_LD:
        accumulator = loaded;
        break;
      case BPF_LDX:
        index = loaded;
        break;
      case BPF_ST:
        memory[step.k % BPF_MEMWORDS] = accumulator;
        break;
      case BPF_STX:
        memory[step.k % BPF_MEMWORDS] = index;
        break;
      case BPF_ALU:
        accumulator = calculate(step.code, accumulator, operand);
        break;
      case BPF_JMP:
        at += jump_distance(step, accumulator, operand);
        break;
      case BPF_RET:
        return (BPF_RVAL(step.code) == BPF_A ? accumulator : step.k) & SECCOMP_RET_ACTION_FULL;
      default:
        BPF_MISCOP(step.code) == BPF_TAX ? index = accumulator : accumulator = index;
    }
  }
  return SECCOMP_RET_KILL_PROCESS;
}

bool forbids(const void* program, std::span<const Call> also_essential) {
  // libseccomp passes null to learn what the kernel supports.
  if (!system::is_readable(program)) return false;
  const auto [length, steps] = *static_cast<const sock_fprog*>(program);
  if (length == 0 || length > BPF_MAXINSNS || !system::is_readable(steps)) return false;
  const std::span<const sock_filter> filter(steps, length);
  const auto succeeds = [&](const Call& call) {
    const uint32_t action = action_for(filter, call);
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
  };
  const auto returns = [&](const Call& call) {
    return succeeds(call) || action_for(filter, call) == SECCOMP_RET_ERRNO;
  };
  return !std::ranges::all_of(kEssential, succeeds) || !std::ranges::all_of(kOptional, returns) ||
         !std::ranges::all_of(also_essential, succeeds);
}

}  // namespace

bool filter_forbids_watching(const void* program) { return forbids(program, {}); }
bool filter_forbids_visit(const void* program) { return forbids(program, kForVisits); }

}  // namespace tenure
