/* Does something that a preloaded library with a thread could disturb, and prints what it saw. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void probe(void) {
  const char* const names[] = {"OrtGetApiBase", "llama_free", "cuMemAlloc_v2", "puts"};
  void* const handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
  for (size_t name = 0; name < 4; ++name) {
    for (size_t handle = 0; handle < 3; ++handle) {
      const int found = dlsym(handles[handle], names[name]) != NULL;
      printf("%s: found %d, error %d\n", names[name], found, dlerror() != NULL);
    }
  }
}

static void reuse_descriptors(void) {
  closefrom(3);
  int surprises = 0;
  for (int round = 0; round < 20000; ++round) {
    const int file = open("/dev/null", O_RDONLY);
    surprises += file != 3;
    close(file);
    if (round % 100 == 0) usleep(1000);
  }
  printf("%d surprises\n", surprises);
}

static void* finish_late(void* unused) {
  usleep(200000);
  printf("the last thread ends\n");
  return unused;
}

static void wait_for_signal(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  kill(getpid(), SIGUSR1);
  usleep(100000);
  int received = 0;
  sigwait(&signals, &received);
  printf("received %d\n", received);
}

static void* churn(void* unused) {
  for (size_t size = 1;; size = size * 7 % 1000003) {
    void* volatile block = malloc(size);
    free(block);
  }
  return unused;
}

static void fork_while_allocating(void) {
  pthread_t thread;
  for (int started = 0; started < 2; ++started) pthread_create(&thread, NULL, churn, NULL);
  int failures = 0;
  for (int round = 0; round < 100; ++round) {
    if (fork() == 0) {
      alarm(20);
      void* volatile block = malloc(8 << 20);
      exit(block == NULL);
    }
    int status = 0;
    wait(&status);
    failures += status != 0;
  }
  printf("%d failures\n", failures);
}

static void outlast_file_limit(void) {
  const struct rlimit limit = {1, 1};
  setrlimit(RLIMIT_FSIZE, &limit);
  usleep(400000);
  printf("alive\n");
}

int main(int count, char** arguments) {
  const char* scenario = count > 1 ? arguments[1] : "";
  if (!strcmp(scenario, "probe")) probe();
  if (!strcmp(scenario, "descriptors")) reuse_descriptors();
  if (!strcmp(scenario, "sigwait")) wait_for_signal();
  if (!strcmp(scenario, "fork")) fork_while_allocating();
  if (!strcmp(scenario, "file-limit")) outlast_file_limit();
  if (!strcmp(scenario, "unshare")) printf("%d\n", unshare(CLONE_NEWUSER));
  if (!strcmp(scenario, "pthread_exit")) {
    pthread_t thread;
    pthread_create(&thread, NULL, finish_late, NULL);
    pthread_exit(NULL);
  }
  return 0;
}
