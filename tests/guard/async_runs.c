/* Usage: async_runs MODEL. Each callback releases what its run used, which may be before RunAsync has returned. */
#define _GNU_SOURCE
#include <onnxruntime_c_api.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>

static const OrtApi* ort;
static OrtRunOptions* options;
static OrtValue* input;
static sem_t done;

static void check(const OrtStatus* status) {
  if (status) exit(1);
}

static void finish(void* state, OrtValue** outputs, size_t count, OrtStatus* status) {
  (void)state, (void)count;
  check(status);
  ort->ReleaseRunOptions(options);
  ort->ReleaseValue(input);
  ort->ReleaseValue(outputs[0]);
  sem_post(&done);
}

int main(int count, char** arguments) {
  if (count < 2) return 2;
  /* On one core, the thread that a run wakes often goes first. */
  cpu_set_t one_core;
  CPU_ZERO(&one_core);
  CPU_SET(sched_getcpu(), &one_core);
  sched_setaffinity(0, sizeof one_core, &one_core);

  OrtEnv* environment = NULL;
  OrtSessionOptions* settings = NULL;
  OrtSession* session = NULL;
  OrtAllocator* allocator = NULL;
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "test", &environment));
  check(ort->DisableTelemetryEvents(environment));
  check(ort->CreateSessionOptions(&settings));
  check(ort->SetIntraOpNumThreads(settings, 2));
  check(ort->AddSessionConfigEntry(settings, "session.intra_op.allow_spinning", "0"));
  check(ort->CreateSession(environment, arguments[1], settings, &session));
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  sem_init(&done, 0, 0);
  for (int round = 0; round < 2000; ++round) {
    const char *const x = "x", *const y = "y";
    const int64_t shape = 4;
    OrtValue* output = NULL;
    check(ort->CreateRunOptions(&options));
    check(ort->CreateTensorAsOrtValue(allocator, &shape, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    check(ort->RunAsync(session, options, &x, (const OrtValue* const*)&input, 1, &y, 1, &output, finish, NULL));
    sem_wait(&done);
  }
  return 0;
}
