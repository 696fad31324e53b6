// The calls on descriptors of libtenure and the agent. They are hidden, and go straight to the kernel: the recorder's
// thread has a table of its own, and a sanitizer or a preloaded wrapper would take its numbers for the host's.
#include <linux/fcntl.h>
#include <sys/syscall.h>

#include "base/system.hpp"

using tenure::system::call;

#define TENURE_DIRECT(name, number)                                         \
  long direct_##name(long, long, long, long, long) noexcept __asm__(#name); \
  long direct_##name(long a, long b, long c, long d, long e) noexcept { return call(number, a, b, c, d, e); }

TENURE_DIRECT(close, SYS_close)
TENURE_DIRECT(read, SYS_read)
TENURE_DIRECT(pread, SYS_pread64)
TENURE_DIRECT(write, SYS_write)
TENURE_DIRECT(fdatasync, SYS_fdatasync)
TENURE_DIRECT(socket, SYS_socket)
TENURE_DIRECT(bind, SYS_bind)
TENURE_DIRECT(connect, SYS_connect)
TENURE_DIRECT(setsockopt, SYS_setsockopt)
TENURE_DIRECT(recvmsg, SYS_recvmsg)

long direct_open(long, long, long) noexcept __asm__("open");
long direct_open(long path, long flags, long mode) noexcept { return call(SYS_openat, AT_FDCWD, path, flags, mode); }

long direct_send(long, long, long, long) noexcept __asm__("send");
long direct_send(long socket, long data, long bytes, long flags) noexcept {
  return call(SYS_sendto, socket, data, bytes, flags);
}
