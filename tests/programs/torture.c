/* Usage: torture SCENARIO ROUNDS LIBRARY MODEL [LLAMA_LIBRARY]
 * Runs ONNX Runtime while doing what is hardest on a preloaded library. What it prints is the same on every run. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <onnxruntime_c_api.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { kFloats = 16384, kMiB = 1 << 20, kThreads = 8 };

static char** words;
static long rounds;
static void* engine;
static const OrtApi* ort;
static OrtEnv* environment;
static OrtSession* session;
static OrtAllocator* allocator;
static volatile sig_atomic_t stopping;

static void require(int condition, const char* what) {
  if (condition) return;
  dprintf(STDOUT_FILENO, "failed: %s\n", what);
  _exit(1);
}

static void check(OrtStatus* status) { require(!status, status ? ort->GetErrorMessage(status) : ""); }

static void load_engine(void) {
  engine = dlopen(words[3], RTLD_NOW);
  require(engine != NULL, "dlopen");
  ort = ((const OrtApiBase* (*)(void))dlsym(engine, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION);
  OrtSessionOptions* options = NULL;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "torture", &environment));
  check(ort->DisableTelemetryEvents(environment));
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateSessionOptions(&options));
  check(ort->SetIntraOpNumThreads(options, 1));
  check(ort->CreateSession(environment, words[4], options, &session));
  ort->ReleaseSessionOptions(options);
}

static OrtValue* tensor_of(float last) {
  const int64_t length = kFloats;
  OrtValue* value = NULL;
  float* data = NULL;
  check(ort->CreateTensorAsOrtValue(allocator, &length, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value));
  check(ort->GetTensorMutableData(value, (void**)&data));
  data[kFloats - 1] = last;
  return value;
}

/* Both are large enough to be sampled nearly always. */
static void allocate_and_map(void) {
  void* volatile block = malloc(kMiB);
  errno = EDOM; /* glibc's own malloc may change it, even when it succeeds */
  free(block);
  void* pages = mmap(NULL, kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED && munmap(pages, kMiB) == 0, "mmap");
  require(errno == EDOM, "errno is kept");
}

static void infer(void) {
  const char *const input_name = "x", *const output_name = "y";
  OrtValue *input = tensor_of(21), *output = NULL;
  float* data = NULL;
  check(ort->Run(session, NULL, &input_name, (const OrtValue* const*)&input, 1, &output_name, 1, &output));
  check(ort->GetTensorMutableData(output, (void**)&data));
  require(data[kFloats - 1] == 42, "the output is right");
  ort->ReleaseValue(output);
  ort->ReleaseValue(input);
}

static void* serve_once(void* unused) {
  infer();
  allocate_and_map();
  return unused;
}

static void* serve(void* unused) {
  while (!stopping) serve_once(unused);
  return unused;
}

static void while_serving(void (*step)(void)) {
  pthread_t threads[2];
  for (int at = 0; at < 2; ++at) require(!pthread_create(&threads[at], NULL, serve, NULL), "a thread starts");
  for (long round = 0; round < rounds; ++round) step();
  stopping = 1;
  for (int at = 0; at < 2; ++at) pthread_join(threads[at], NULL);
}

static pthread_key_t farewell;

static void serve_at_thread_exit(void* unused) { serve_once(unused); }

static void* serve_twice(void* unused) {
  pthread_setspecific(farewell, &farewell);
  return serve_once(unused);
}

static void* allocate_only(void* unused) {
  allocate_and_map();
  return unused;
}

/* A cancellation is pending throughout, and none of these calls is a point at which it may act. */
static void* allocate_cancelled(void* result) {
  pthread_cancel(pthread_self());
  allocate_and_map();
  ort->ReleaseValue(tensor_of(1));
  return result;
}

static void short_threads(void) {
  pthread_key_create(&farewell, serve_at_thread_exit);
  pthread_attr_t smallest;
  pthread_attr_init(&smallest);
  pthread_attr_setstacksize(&smallest, (size_t)PTHREAD_STACK_MIN);
  for (long round = 0; round < rounds; round += kThreads) {
    pthread_t threads[kThreads];
    for (int at = 0; at < kThreads; ++at) {
      void* (*body)(void*) = at == 0 ? allocate_only : at == 1 ? allocate_cancelled : serve_twice;
      require(!pthread_create(&threads[at], at == 0 ? &smallest : NULL, body, NULL), "a thread starts");
    }
    for (int at = 0; at < kThreads; ++at) {
      void* result = NULL;
      require(!pthread_join(threads[at], &result) && !result, "a thread ends by itself");
    }
  }
}

/* The child keeps away from the session, whose own locks may be held for good. */
static void fork_once(void) {
  if (fork() == 0) {
    alarm(30);
    allocate_and_map();
    ort->ReleaseValue(tensor_of(1));
    _exit(0);
  }
  int status = 0;
  require(wait(&status) > 0 && status == 0, "the child succeeds");
  require(system("exit 3") == 3 << 8, "a shell runs"); /* NOLINT: starting a shell is what is tested */
}

static void map_in_handler(int signal_number) {
  (void)signal_number;
  const int interrupted_errno = errno;
  void* pages = mmap(NULL, kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED && munmap(pages, kMiB) == 0, "mmap in a handler");
  errno = interrupted_errno;
}

static void signal_storm(void) {
  static char handler_stack[64 << 10];
  const stack_t stack = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
  const struct sigaction action = {.sa_handler = map_in_handler, .sa_flags = SA_ONSTACK};
  const struct itimerval often = {{0, 200}, {0, 200}};
  sigaltstack(&stack, NULL);
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &often, NULL);
  for (long round = 0; round < rounds; ++round) {
    serve_once(NULL);
    /* Too large for a thread's cache, so that signals arrive while malloc holds its lock. */
    for (size_t bytes = 2000; bytes < 6000; bytes += 2) {
      void* volatile block = malloc(bytes);
      free(block);
    }
  }
  signal(SIGALRM, SIG_IGN);
}

static void serve_on_own_stack(void) { serve_once(NULL); }

static void coroutines(void) {
  enum { kStack = 256 << 10 };
  for (long round = 0; round < rounds; ++round) {
    ucontext_t caller, coroutine;
    void* stack = mmap(NULL, kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, serve_on_own_stack, 0);
    swapcontext(&caller, &coroutine);
    munmap(stack, kStack);
  }
}

static void reload_engines(void) {
  for (long round = 0; round < rounds; ++round) {
    infer();
    ort->ReleaseSession(session);
    ort->ReleaseEnv(environment);
    require(!dlclose(engine), "dlclose");
    void* llama = dlopen(words[5], RTLD_NOW);
    require(llama != NULL, "dlopen of llama.cpp");
    void* sampler = ((void* (*)(void))dlsym(llama, "llama_sampler_init_greedy"))();
    ((void (*)(void*))dlsym(llama, "llama_sampler_free"))(sampler);
    require(!dlclose(llama), "dlclose");
    load_engine();
  }
}

/* As a daemon might, it gives the number of standard error to a file of its own. Then the recording fails. */
static void close_everything(void) {
  const int output = fcntl(STDOUT_FILENO, F_DUPFD, 100);
  close_range(0, 99, 0);
  closefrom(101);
  for (int number = 0; number < 3; ++number) require(memfd_create("data", 0) == number, "descriptors are free");
  const struct rlimit few_bytes = {200, 200};
  setrlimit(RLIMIT_FSIZE, &few_bytes);
  for (long round = 0; round < rounds; ++round) serve_once(NULL), usleep(1000);
  long written = 0;
  for (int number = 0; number < 3; ++number) written += lseek(number, 0, SEEK_END);
  dup2(output, STDOUT_FILENO);
  require(written == 0, "its files are untouched");
}

static void exhaust_address_space(void) {
  char pages[64] = "";
  require(read(open("/proc/self/statm", O_RDONLY), pages, sizeof pages - 1) > 0, "statm");
  const rlim_t bytes = (rlim_t)strtol(pages, NULL, 10) * 4096 + (rlim_t)256 * kMiB;
  const struct rlimit limit = {bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);
  for (long round = 0; round < rounds; ++round) {
    void** blocks = NULL;
    for (size_t size = kMiB; size >= sizeof blocks; size /= 2) {
      for (void** block; (block = (void**)malloc(size)); blocks = block) *block = (void*)blocks;
    }
    usleep(50000);
    for (void** next; blocks; blocks = next) {
      next = (void**)*blocks;
      free((void*)blocks);
    }
    infer();
  }
}

static void leak_slowly(void) {
  for (long round = 0; round < rounds; ++round) serve_once(tensor_of(1)), usleep(1000);
}

int main(int count, char** arguments) {
  if (count < 5) return 2;
  words = arguments;
  rounds = strtol(words[2], NULL, 10);
  load_engine();
  infer();
  const char* scenario = words[1];
  if (!strcmp(scenario, "threads")) short_threads();
  if (!strcmp(scenario, "fork")) while_serving(fork_once);
  if (!strcmp(scenario, "signals")) signal_storm();
  if (!strcmp(scenario, "coroutines")) coroutines();
  if (!strcmp(scenario, "reload")) reload_engines();
  if (!strcmp(scenario, "daemon")) close_everything();
  if (!strcmp(scenario, "address-limit")) exhaust_address_space();
  if (!strcmp(scenario, "leak")) leak_slowly();
  infer();
  printf("survived %s\n", scenario);
  return 0;
}
