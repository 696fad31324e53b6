#include <cpuid.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <ucontext.h>

#include <climits>
#include <cstring>

#include "attach/borrowed_thread.hpp"

namespace tenure::attach {
namespace {

using namespace std::literals;
using Registers = user_regs_struct;

// mov $15, %rax; syscall
constexpr std::string_view kEndOfHandler = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv;
constexpr uint64_t kSystemCallLength = 2;
constexpr uint64_t kRedZone = 128;
constexpr uint64_t kDirectionFlag = 1 << 10;
constexpr auto kNoSystemCall = ~0ULL;

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// EINTR, or one of the kernel's own codes for a call to begin again.
bool was_waiting(const Registers& registers) {
  const auto result = static_cast<int64_t>(registers.rax);
  return registers.orig_rax != kNoSystemCall && (result == -EINTR || (result <= -512 && result >= -516));
}

// A wait that was interrupted before has lost its number, but the instruction before it mostly sets that.
long system_call_of(const Registers& registers, const RemoteMemory& memory) {
  constexpr char kMoveToEax = '\xb8';
  if (registers.orig_rax != SYS_restart_syscall) return static_cast<long>(registers.orig_rax);
  const uintptr_t before = registers.rip - kSystemCallLength - 5;
  return memory.value_at<char>(before) == kMoveToEax ? memory.value_at<int32_t>(before + 1) : SYS_restart_syscall;
}

Registers about_to_repeat(Registers registers, long system_call) {
  registers.rip -= kSystemCallLength;
  registers.rax = static_cast<uint64_t>(system_call);
  registers.orig_rax = kNoSystemCall;
  return registers;
}

// As a signal frame has them. Empty if the kernel does not give them.
std::string vector_registers_of(pid_t thread) {
  constexpr size_t kSoftwareBytes = 464, kFeaturesInUse = 512, kSmallest = 576;
  constexpr unsigned kProtectionKeys = 9, kTiles = 18;
  std::string state(64 << 10, '\0');
  iovec given{state.data(), state.size()};
  if (ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &given) != 0 || given.iov_len < kSmallest) return {};
  state.resize(given.iov_len + FP_XSTATE_MAGIC2_SIZE);
  const auto put = [&](size_t offset, const auto& value) { std::memcpy(&state[offset], &value, sizeof value); };
  uint64_t enabled = 0, in_use = 0;
  std::memcpy(&enabled, &state[kSoftwareBytes], sizeof enabled);
  std::memcpy(&in_use, &state[kFeaturesInUse], sizeof in_use);
  in_use |= 3 | (enabled & 1U << kProtectionKeys);
  // The kernel refuses a frame with room for the tiles from a thread that has never used them.
  uint32_t size = kSmallest;
  for (unsigned feature = 2; feature < 63; ++feature) {
    unsigned length = 0, offset = 0, unused = 0;
    __cpuid_count(0xd, feature, length, offset, unused, unused);
    if ((feature == kTiles ? in_use : enabled) >> feature & 1) size = std::max(size, offset + length);
  }
  if (size > given.iov_len) return {};
  put(kFeaturesInUse, in_use);
  put(kSoftwareBytes, _fpx_sw_bytes{FP_XSTATE_MAGIC1, size + uint32_t{FP_XSTATE_MAGIC2_SIZE}, in_use, size, {}});
  // Some kernels look for this after the thread's own size, and others after the frame's.
  put(size, uint32_t{FP_XSTATE_MAGIC2});
  put(given.iov_len, uint32_t{FP_XSTATE_MAGIC2});
  return state;
}

ucontext_t context_of(const Registers& from, uint64_t blocked_signals, uintptr_t vector_registers) {
  constexpr unsigned long kWithExtendedStateAndStackSegment = 7;
  ucontext_t context{.uc_flags = kWithExtendedStateAndStackSegment};
  // This is invalid, and so the kernel leaves the thread's stack for signals as it is.
  context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
  const unsigned long long in_order[] = {from.r8,
                                         from.r9,
                                         from.r10,
                                         from.r11,
                                         from.r12,
                                         from.r13,
                                         from.r14,
                                         from.r15,
                                         from.rdi,
                                         from.rsi,
                                         from.rbp,
                                         from.rbx,
                                         from.rdx,
                                         from.rax,
                                         from.rcx,
                                         from.rsp,
                                         from.rip,
                                         from.eflags,
                                         from.cs | from.ss << 48};
  std::memcpy(context.uc_mcontext.gregs, in_order, sizeof in_order);
  context.uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(vector_registers);
  std::memcpy(&context.uc_sigmask, &blocked_signals, sizeof blocked_signals);
  return context;
}

}  // namespace

struct BorrowedThread::State {
  Registers stopped{};
  uintptr_t end_of_handler = 0;
  uintptr_t text = 0;
  uintptr_t frame = 0;  // its first word is the return address
  bool has_left = false;
};

BorrowedThread::BorrowedThread(Tracee& tracee, const RemoteMemory& memory, uintptr_t c_library)
    : tracee_(tracee), memory_(memory), c_library_(c_library), state_(std::make_unique<State>()) {
  Registers& now = state_->stopped;
  if (!tracee.is_stopped() || ptrace(PTRACE_GETREGS, tracee.thread(), 0, &now) != 0) return;
  position_ = {now.rip,
               now.rsp,
               now.fs_base,
               was_waiting(now) ? system_call_of(now, memory) : -1,
               {now.rdi, now.rsi, now.rdx, now.r10, now.r8, now.r9},
               was_waiting(now) ? -1 : static_cast<long>(now.orig_rax)};
}

// The frame would only repeat the wait. This leaves it to the kernel, so a signal that came meanwhile interrupts it.
BorrowedThread::~BorrowedThread() {
  constexpr int64_t kAgainUnlessHandled = -514, kAgainWithTimeLeft = -516;
  if (position_.system_call < 0 || position_.system_call == SYS_close) return;
  Registers waiting = state_->stopped;
  const auto result = static_cast<int64_t>(waiting.rax);
  if (state_->has_left) {
    Registers now{};
    const bool is_back = tracee_.is_stopped() && tracee_.stop_before_user_code() &&
                         ptrace(PTRACE_GETREGS, tracee_.thread(), 0, &now) == 0 && now.rsp == waiting.rsp &&
                         now.rip == waiting.rip - kSystemCallLength;
    if (!is_back) return;
    waiting.orig_rax = static_cast<uint64_t>(position_.system_call);
  }
  // The kernel lets calls such as epoll_wait fail after a stop, and the end of a handler makes it forget the time left.
  if (result == -EINTR || (result == kAgainWithTimeLeft && state_->has_left))
    waiting.rax = static_cast<uint64_t>(kAgainUnlessHandled);
  ptrace(PTRACE_SETREGS, tracee_.thread(), 0, &waiting);
}

bool BorrowedThread::lay_frame() {
  State& state = *state_;
  const std::string vectors = vector_registers_of(tracee_.thread());
  uint64_t blocked = 0;
  state.end_of_handler = memory_.find_in_code(c_library_, kEndOfHandler);
  if (vectors.empty() || !state.end_of_handler ||
      ptrace(PTRACE_GETSIGMASK, tracee_.thread(), sizeof blocked, &blocked) != 0)
    return false;
  const uintptr_t vectors_at = (state.stopped.rsp - kRedZone - vectors.size()) & ~uintptr_t{63};
  const ucontext_t context =
      context_of(position_.system_call < 0 ? state.stopped : about_to_repeat(state.stopped, position_.system_call),
                 blocked, vectors_at);
  state.text = vectors_at - PATH_MAX;
  const uintptr_t context_at = (state.text - sizeof context) & ~uintptr_t{15};
  if (!memory_.write(vectors_at, vectors) || !memory_.write(context_at, bytes_of(context)) ||
      !memory_.write(context_at - sizeof(uintptr_t), bytes_of(state.end_of_handler)))
    return false;
  state.frame = context_at - sizeof(uintptr_t);
  return true;
}

bool BorrowedThread::call(uintptr_t function, const std::string& text, uint64_t second) {
  State& state = *state_;
  if (!function || !tracee_.is_stopped() || text.size() >= PATH_MAX || (!state.frame && !lay_frame()) ||
      !memory_.write(state.text, text + '\0'))
    return false;
  Registers now = state.stopped;
  now.rip = function;
  now.rsp = state.frame;
  now.rdi = state.text;
  now.rsi = second;
  now.eflags &= ~kDirectionFlag;
  // After a call, it stands at the start of sigreturn. A filter may kill for no call at all, so a harmless one is made.
  now.orig_rax = state.has_left ? SYS_getpid : kNoSystemCall;
  now.rax = 0;
  if (ptrace(PTRACE_SETREGS, tracee_.thread(), 0, &now) != 0) return false;
  state.has_left = true;
  // Only now, since it is the frame that unblocks them.
  uint64_t all = ~uint64_t{0};
  ptrace(PTRACE_SETSIGMASK, tracee_.thread(), sizeof all, &all);
  for (const Clock::time_point deadline = Clock::now() + 10s; tracee_.run_to_system_call(deadline);) {
    if (ptrace(PTRACE_GETREGS, tracee_.thread(), 0, &now) == 0 && now.orig_rax == SYS_rt_sigreturn &&
        now.rsp == state.frame + sizeof(uintptr_t))
      return true;
  }
  return false;
}

BorrowedThread::Words BorrowedThread::left_on_stack() const {
  return memory_.value_at<Words>(state_->frame - sizeof(Words));
}

}  // namespace tenure::attach
