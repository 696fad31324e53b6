#include "base/system.hpp"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <new>
#include <utility>

#include "base/cpu.hpp"

namespace tenure::system {
namespace {

bool membarrier(int command) { return call(SYS_membarrier, command) == 0; }

long word(const void* address) { return reinterpret_cast<long>(address); }

}  // namespace

long call(long number, long a, long b, long c, long d, long e, long f) noexcept {
  constexpr long kLastError = 4095;
  const long result = cpu::system_call(number, a, b, c, d, e, f);
  if (result >= 0 || result < -kLastError) return result;
  errno = static_cast<int>(-result);
  return -1;
}

long call_through_hooks(long number, long a, long b, long c, long d, long e, long f) noexcept {
  return syscall(number, a, b, c, d, e, f);
}

bool wakes_a_thread(long number, long second_argument) noexcept {
  const int operation = static_cast<int>(second_argument) & FUTEX_CMD_MASK;
  return number == SYS_futex && (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET);
}

void* map_pages(size_t bytes) {
  const long address =
      call(SYS_mmap, 0, static_cast<long>(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  return address == -1 ? nullptr : reinterpret_cast<void*>(address);
}

void unmap_pages(void* address, size_t bytes) { call(SYS_munmap, word(address), static_cast<long>(bytes)); }

void** allocate_fork_cleared_page(void* first_word) {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  madvise(page, 1, MADV_WIPEONFORK);
  *static_cast<void**>(page) = first_word;
  cpu::order_stores();
  return static_cast<void**>(page);
}

// The kernel reads the word to compare it. Every filter of system calls allows futex.
bool is_readable(const void* address) {
  constexpr uint32_t kUnlikelyValue = 0x7e57ab1e;
  const timespec no_wait{};
  return cpu::system_call(SYS_futex, word(address), FUTEX_WAIT_PRIVATE, kUnlikelyValue, word(&no_wait)) != -EFAULT;
}

size_t read_memory(uintptr_t address, void* target, size_t bytes) {
  constexpr uint64_t kIsValgrindThere = 0x1001;
  iovec local{reinterpret_cast<void*>(address), bytes};
  iovec remote{target, bytes};
  // The kernel pins the remote side, which copies each page that is shared since a fork. So that is the target, unless
  // Valgrind would complain of every free byte that the call is given.
  const bool as_write = !cpu::ask_valgrind(kIsValgrindThere);
  if (!as_write) std::swap(local, remote);
  // By its thread, since the process's own number has no memory once the main thread has ended.
  const long copied = cpu::system_call(as_write ? SYS_process_vm_writev : SYS_process_vm_readv, thread_id(),
                                       word(&local), 1, word(&remote), 1);
  return copied > 0 ? static_cast<size_t>(copied) : 0;
}

bool discard_pages(void* address, size_t bytes) { return madvise(address, bytes, MADV_DONTNEED) == 0; }

void trim_malloc() { malloc_trim(0); }

bool fence_all_threads() {
  return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) ||
         (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) && membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED));
}

pid_t thread_id() { return static_cast<pid_t>(cpu::system_call(SYS_gettid)); }

bool thread_exists(pid_t thread) { return call(SYS_tgkill, getpid(), thread) == 0; }

}  // namespace tenure::system
