/* libevent asks for these, which glibc has only from 2.36 on. Defining them keeps the command running on older ones. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

void arc4random_buf(void* buffer, size_t bytes) {
  for (size_t filled = 0; filled < bytes;) {
    const ssize_t got = getrandom((char*)buffer + filled, bytes - filled, 0);
    if (got < 0 && errno != EINTR) abort(); /* as glibc's does, since there is no way to fail */
    if (got > 0) filled += (size_t)got;
  }
}

uint32_t arc4random(void) {
  uint32_t number = 0;
  arc4random_buf(&number, sizeof number);
  return number;
}
