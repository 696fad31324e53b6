// Usage: service MODEL leak|steady|turnover. Like its twins in the other languages, it keeps 200 tensors from its start
// and then serves on two threads. For each line of input it prints the requests served, those that failed, and the
// longest time between two in microseconds.
#include <onnxruntime_c_api.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { kWarm = 200, kMostKept = 2000, kLarge = 1 << 16, kSmall = 64 };

static const OrtApi* api;
static OrtSession* session;
static const char* mode;
OrtValue* warm[kWarm];
OrtValue* kept[kMostKept];
static atomic_long served, failed, longest;

static long microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static float* data_of(OrtValue* value) {
  void* data = NULL;
  failed += api->GetTensorMutableData(value, &data) != NULL;
  return data;
}

static OrtValue* filled(int64_t length) {
  OrtAllocator* allocator = NULL;
  OrtValue* value = NULL;
  failed += api->GetAllocatorWithDefaultOptions(&allocator) ||
            api->CreateTensorAsOrtValue(allocator, &length, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value);
  float* data = data_of(value);
  for (int64_t at = 0; at < length; ++at) data[at] = 1;
  return value;
}

static OrtValue* infer(int64_t length) {
  const char *x = "x", *y = "y";
  OrtValue *input = filled(length), *output = NULL;
  failed += api->Run(session, NULL, &x, (const OrtValue* const*)&input, 1, &y, 1, &output) != NULL;  // inferred
  api->ReleaseValue(input);
  failed += data_of(output)[0] != 2;
  return output;
}

static void* serve(void* is_first) {
  for (long last = microseconds(), due = last, rounds = 0;; usleep(2000), ++served) {
    api->ReleaseValue(infer(kSmall));
    const long now = microseconds();
    if (now - last > longest) longest = now - last;
    last = now;
    if (!is_first || now < due) continue;
    due = now + 50000;
    if (strcmp(mode, "leak") == 0 && rounds < kMostKept) kept[rounds] = infer(kLarge);
    if (strcmp(mode, "turnover") == 0) {
      api->ReleaseValue(warm[rounds % kWarm]);
      warm[rounds % kWarm] = filled(kLarge);
    }
    ++rounds;
  }
  return NULL;
}

int main(int count, char** arguments) {
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* environment;
  OrtSessionOptions* options;
  if (count != 3 || api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "service", &environment) ||
      api->CreateSessionOptions(&options) || api->SetIntraOpNumThreads(options, 1) ||
      api->CreateSession(environment, arguments[1], options, &session))
    return 1;
  mode = arguments[2];
  for (int at = 0; at < kWarm; ++at) warm[at] = filled(kLarge);
  pthread_t thread;
  if (pthread_create(&thread, NULL, serve, &thread) || pthread_create(&thread, NULL, serve, NULL)) return 1;
  while (getchar() != EOF) {
    printf("%ld %ld %ld\n", (long)served, (long)failed, atomic_exchange(&longest, 0));
    fflush(stdout);
  }
  _exit(0);
}
