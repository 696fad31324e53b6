/* Once Python shuts down, it ends a thread that asks for its lock with pthread_exit. That must not unwind into C++
 * frames with a runtime of their own, nor let glibc count the thread out. C's kind of clean-up stops it before them. */
#include <pthread.h>
#include <unistd.h>

static void stay(void* unused) {
  (void)unused;
  for (;;) pause();
}

__attribute__((visibility("hidden"))) int tenure_call_or_stay(int (*take_lock)(void)) {
  int state = 0;
  pthread_cleanup_push(stay, NULL);
  state = take_lock();
  pthread_cleanup_pop(0);
  return state;
}
