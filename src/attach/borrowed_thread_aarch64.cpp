// Here the kernel has already set an interrupted wait up to begin again, by the time that the thread stops.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <ucontext.h>

#include <climits>
#include <csignal>
#include <cstring>

#include "attach/borrowed_thread.hpp"
#include "base/cpu.hpp"
#include "base/text.hpp"

namespace tenure::attach {
namespace {

using namespace std::literals;
using Registers = user_regs_struct;

constexpr uint32_t kSystemCall = 0xd4000001;
constexpr uint64_t kInstructionLength = 4;
constexpr int kNumberRegister = 8, kLinkRegister = 30;
constexpr uint64_t kKindOfBranch = 3 << 10;

struct SignalFrame {
  siginfo_t unused;
  ucontext_t context;
};

// A frame's first record, and then the zeros that end the list.
struct VectorRecord {
  uint32_t magic = 0x46508001;
  uint32_t size = sizeof(VectorRecord);
  uint32_t status = 0, control = 0;
  char vectors[512]{};
};

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Value>
bool get(pid_t thread, long set, Value& value) {
  iovec given{&value, sizeof value};
  return ptrace(PTRACE_GETREGSET, thread, set, &given) == 0;
}

bool put(pid_t thread, Registers registers) {
  iovec given{&registers, sizeof registers};
  return ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &given) == 0;
}

// A wait that was interrupted before has lost its number, but an instruction just before it mostly sets that.
long system_call_of(const Registers& registers, const RemoteMemory& memory) {
  const auto number = static_cast<long>(registers.regs[kNumberRegister]);
  for (uint64_t back = 1; number == SYS_restart_syscall && back <= 4; ++back) {
    const auto instruction = memory.value_at<uint32_t>(registers.pc - back * kInstructionLength);
    const bool moves_constant_to_x8 = (instruction & 0x7fe0001f) == 0x52800008;
    if (moves_constant_to_x8) return instruction >> 5 & 0xffff;
  }
  return number;
}

// The kernel lets calls such as epoll_wait fail after a stop, and the error has then replaced the first argument.
void repeat_failed_wait(const Tracee& tracee, Registers& now) {
  const auto& x = now.regs;
  const std::string& before = tracee.call_before_stop();
  const std::string number = strf("{} ", x[kNumberRegister]);
  const std::string rest =
      strf(" {:#x} {:#x} {:#x} {:#x} {:#x} {:#x} {:#x}\n", x[1], x[2], x[3], x[4], x[5], now.sp, now.pc);
  if (static_cast<int64_t>(x[0]) != -EINTR || x[kNumberRegister] == SYS_close || !before.starts_with(number) ||
      !before.ends_with(rest))
    return;
  now.regs[0] = std::strtoull(before.c_str() + number.size(), nullptr, 16);
  now.pc -= kInstructionLength;
  put(tracee.thread(), now);
}

// The frame has neither the long vectors, which a system call discards anyway, nor a token for a shadow stack.
bool fits_plain_frame(pid_t thread, bool waits) {
  constexpr long kScalableVectors = 0x405, kShadowStack = 0x410;
  struct {
    uint32_t sizes[2];
    uint16_t lengths[2], flags, reserved;
  } vectors{};
  std::array<uint64_t, 3> shadow_stack{};
  get(thread, kScalableVectors, vectors);
  get(thread, kShadowStack, shadow_stack);
  return (waits || !(vectors.flags & 1)) && !shadow_stack[0];
}

uintptr_t kernels_library(pid_t thread) {
  uintptr_t begin = 0;
  proc::for_each_mapping(read_file(proc::path_of(thread, "maps"), 64 * kMiB).value_or(""),
                         [&](const proc::Mapping& one) { begin = one.name == "[vdso]" ? one.begin : begin; });
  return begin;
}

}  // namespace

struct BorrowedThread::State {
  Registers stopped{};
  uintptr_t end_of_handler = 0;
  uintptr_t text = 0;
  uintptr_t frame = 0;
  bool has_left = false;
};

BorrowedThread::BorrowedThread(Tracee& tracee, const RemoteMemory& memory, uintptr_t c_library)
    : tracee_(tracee), memory_(memory), c_library_(c_library), state_(std::make_unique<State>()) {
  Registers& now = state_->stopped;
  uintptr_t thread_pointer = 0;
  if (!tracee.is_stopped() || !get(id(), NT_PRSTATUS, now) || !get(id(), NT_ARM_TLS, thread_pointer)) return;
  repeat_failed_wait(tracee, now);
  const bool waits = memory.value_at<uint32_t>(now.pc) == kSystemCall;
  const bool has_ended = memory.value_at<uint32_t>(now.pc - kInstructionLength) == kSystemCall;
  if (!fits_plain_frame(id(), waits)) return;
  const long number = system_call_of(now, memory);
  position_ = {now.pc,
               now.sp,
               thread_pointer,
               waits ? number : -1,
               {now.regs[0], now.regs[1], now.regs[2], now.regs[3], now.regs[4], now.regs[5]},
               has_ended && !waits ? number : -1};
}

BorrowedThread::~BorrowedThread() = default;

bool BorrowedThread::lay_frame() {
  State& state = *state_;
  user_fpsimd_struct vectors{};
  uint64_t blocked = 0;
  state.end_of_handler = memory_.find_in_code(kernels_library(id()), bytes_of(cpu::kUndescribedEndOfHandler));
  if (!state.end_of_handler || !get(id(), NT_PRFPREG, vectors) ||
      ptrace(PTRACE_GETSIGMASK, id(), sizeof blocked, &blocked) != 0)
    return false;
  SignalFrame frame{};
  // This is invalid, and so the kernel leaves the thread's stack for signals as it is.
  frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
  std::memcpy(&frame.context.uc_sigmask, &blocked, sizeof blocked);
  mcontext_t& saved = frame.context.uc_mcontext;
  std::memcpy(saved.regs, state.stopped.regs, sizeof saved.regs);
  if (position_.system_call >= 0) saved.regs[kNumberRegister] = static_cast<uint64_t>(position_.system_call);
  saved.sp = state.stopped.sp;
  saved.pc = state.stopped.pc;
  saved.pstate = state.stopped.pstate;
  VectorRecord record{.status = vectors.fpsr, .control = vectors.fpcr};
  std::memcpy(record.vectors, vectors.vregs, sizeof record.vectors);
  std::memcpy(saved.__reserved, &record, sizeof record);
  state.text = state.stopped.sp - PATH_MAX;
  const uintptr_t frame_at = (state.text - sizeof frame) & ~uintptr_t{15};
  if (memory_.write(frame_at, bytes_of(frame))) state.frame = frame_at;
  return state.frame != 0;
}

bool BorrowedThread::call(uintptr_t function, const std::string& text, uint64_t second) {
  State& state = *state_;
  const Clock::time_point deadline = Clock::now() + 10s;
  // After a call, it stands at the start of sigreturn, whose result would take the place of the first argument.
  if (!function || !tracee_.is_stopped() || text.size() >= PATH_MAX || (!state.frame && !lay_frame()) ||
      !memory_.write(state.text, text + '\0') || (state.has_left && !tracee_.run_to_system_call(deadline)))
    return false;
  Registers now = state.stopped;
  now.pc = function;
  now.sp = state.frame;
  now.regs[0] = state.text;
  now.regs[1] = second;
  now.regs[kLinkRegister] = state.end_of_handler;
  now.pstate &= ~kKindOfBranch;
  if (!put(id(), now)) return false;
  state.has_left = true;
  // Only now, since it is the frame that unblocks them.
  uint64_t all = ~uint64_t{0};
  ptrace(PTRACE_SETSIGMASK, id(), sizeof all, &all);
  while (tracee_.run_to_system_call(deadline)) {
    if (get(id(), NT_PRSTATUS, now) && now.regs[kNumberRegister] == SYS_rt_sigreturn && now.sp == state.frame)
      return true;
  }
  return false;
}

BorrowedThread::Words BorrowedThread::left_on_stack() const {
  return memory_.value_at<Words>(state_->frame - sizeof(Words));
}

}  // namespace tenure::attach
