// Usage: one_thread HOW. Its only thread waits or computes in that way until SIGUSR1, and fails if it was disturbed.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t is_ending;
static char handler_stack[1 << 16];
void* blocks[1000];

static void on_signal(int number) { is_ending = number; }

// The sums stay in vector registers.
static int compute(void) {
  typedef double Pair __attribute__((vector_size(16)));
  Pair sums = {0, 1};
  long rounds = 0;
  for (; !is_ending; ++rounds) sums += (Pair){1, 2};
  return sums[0] == (double)rounds && sums[1] == (double)(2 * rounds + 1);
}

static int leak(void) {
  for (int at = 0; !is_ending; ++at) {
    if (at < 1000) blocks[at] = memset(malloc(1 << 19), 1, 1 << 19);  // leaked
    nanosleep(&(struct timespec){0, 50000000}, NULL);
  }
  return 1;
}

// Into a pipe that a child empties.
static int write_whole(void) {
  static char bytes[4 << 20];
  int ends[2];
  if (pipe(ends)) return 0;
  if (fork() == 0) {
    for (close(ends[1]); read(ends[0], bytes, sizeof bytes) > 0;) continue;
    _exit(0);
  }
  while (!is_ending) {
    if (write(ends[1], bytes, sizeof bytes) != sizeof bytes && !is_ending) return 0;
  }
  return 1;
}

static int fork_often(void) {
  for (; !is_ending; usleep(20000)) {
    if (fork() == 0) _exit(0);
    wait(NULL);
  }
  return 1;
}

static int kill_for_threads(void) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps});
}

static int wait_undisturbed(const char* how) {
  struct epoll_event event;
  const int result = strcmp(how, "epoll") == 0  ? epoll_wait(epoll_create1(0), &event, 1, -1)
                     : strcmp(how, "poll") == 0 ? poll(NULL, 0, 600000)
                                                : nanosleep(&(struct timespec){600, 0}, NULL);
  return result == -1 && errno == EINTR && is_ending;
}

int main(int count, char** arguments) {
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR2);
  stack_t stack = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
  if (count != 2 || sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) ||
      sigprocmask(SIG_SETMASK, &mask, NULL) || sigaltstack(&stack, NULL) ||
      (strcmp(arguments[1], "filtered") == 0 && kill_for_threads()))
    return 2;
  puts("ready");
  fflush(stdout);
  const int is_right = strcmp(arguments[1], "compute") == 0 ? compute()
                       : strcmp(arguments[1], "write") == 0 ? write_whole()
                       : strcmp(arguments[1], "fork") == 0  ? fork_often()
                       : strcmp(arguments[1], "leak") == 0  ? leak()
                                                            : wait_undisturbed(arguments[1]);
  sigprocmask(SIG_SETMASK, NULL, &mask);
  sigaltstack(NULL, &stack);
  return !(is_right && sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGTERM) && stack.ss_sp == handler_stack);
}
