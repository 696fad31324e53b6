#include "base/system.hpp"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <new>

namespace tenure::system {
namespace {

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

void* map(void* hint, size_t bytes, int protection, int flags, int file, off_t offset) {
  return reinterpret_cast<void*>(syscall(SYS_mmap, hint, bytes, long{protection}, long{flags}, long{file}, offset));
}

int unmap(void* address, size_t bytes) { return static_cast<int>(syscall(SYS_munmap, address, bytes)); }

void* remap(void* address, size_t old_bytes, size_t bytes, int flags, void* target) {
  return reinterpret_cast<void*>(syscall(SYS_mremap, address, old_bytes, bytes, long{flags}, target));
}

int unshare(int flags) { return static_cast<int>(syscall(SYS_unshare, flags)); }

int enter_namespace(int descriptor, int kind) { return static_cast<int>(syscall(SYS_setns, descriptor, kind)); }

void** allocate_fork_cleared_page() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  madvise(page, 1, MADV_WIPEONFORK);
  return static_cast<void**>(page);
}

// The kernel reads the word to compare it. Every filter of system calls allows futex.
bool is_readable(const void* address) {
  constexpr uint32_t kUnlikelyValue = 0x7e57ab1e;
  const timespec no_wait{};
  const int host_errno = errno;
  const bool faulted =
      syscall(SYS_futex, address, FUTEX_WAIT_PRIVATE, kUnlikelyValue, &no_wait) != 0 && errno == EFAULT;
  errno = host_errno;
  return !faulted;
}

bool discard_pages(void* address, size_t bytes) { return madvise(address, bytes, MADV_DONTNEED) == 0; }

void trim_malloc() { malloc_trim(0); }

bool fence_all_threads() {
  return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) ||
         (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) && membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED));
}

pid_t thread_id() { return gettid(); }

bool thread_exists(pid_t thread) { return tgkill(getpid(), thread, 0) == 0; }

}  // namespace tenure::system
