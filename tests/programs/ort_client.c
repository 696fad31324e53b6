/* Usage: ort_client MODELS SCENARIO [LIBRARY API_VERSION]. Prints how many rounds it ran. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kFloats = 1024, kRounds = 250 };

static const OrtApi* ort;
static OrtEnv* environment;
static OrtAllocator* allocator;
static OrtMemoryInfo* cpu;
static OrtSessionOptions* options;
static OrtSession *scale, *split;
static OrtValue* input;
static const char *const kInput = "x", *const kOutput = "y";
static const int64_t kShape = kFloats;
static float data[kFloats];

static void check(OrtStatus* status) {
  if (!status) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

static OrtValue* tensor(ONNXTensorElementDataType type, int64_t length) {
  OrtValue* value = NULL;
  check(ort->CreateTensorAsOrtValue(allocator, &length, 1, type, &value)); /* tensor */
  return value;
}

static void infer(int forget) {
  OrtValue* output = NULL;
  check(ort->Run(scale, NULL, &kInput, (const OrtValue* const*)&input, 1, &kOutput, 1, &output)); /* output */
  if (!forget) ort->ReleaseValue(output);
}

static void wake(void* semaphore, OrtValue** outputs, size_t count, OrtStatus* status) {
  (void)outputs, (void)count;
  check(status);
  sem_post(semaphore);
}

static void forget_runs(void) {
  const OrtValue* const* inputs = (const OrtValue* const*)&input;
  OrtValue *sequence = NULL, *later = NULL;
  check(ort->Run(split, NULL, &kInput, inputs, 1, &kOutput, 1, &sequence)); /* sequence output */
  static OrtValue* supplied;
  if (!supplied) supplied = tensor(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, kFloats);
  check(ort->Run(scale, NULL, &kInput, inputs, 1, &kOutput, 1, &supplied));
  sem_t done;
  sem_init(&done, 0, 0);
  check(ort->RunAsync(scale, NULL, &kInput, inputs, 1, &kOutput, 1, &later, wake, &done)); /* async output */
  sem_wait(&done);
}

static void forget_binding(void) {
  OrtIoBinding* binding = NULL;
  check(ort->CreateIoBinding(scale, &binding)); /* binding */
  check(ort->BindInput(binding, kInput, input));
  check(ort->BindOutputToDevice(binding, kOutput, cpu));
  check(ort->RunWithBinding(scale, NULL, binding));
  OrtValue **first = NULL, **second = NULL;
  size_t count = 0;
  check(ort->GetBoundOutputValues(binding, allocator, &first, &count));  /* bound output */
  check(ort->GetBoundOutputValues(binding, allocator, &second, &count)); /* bound output again */
  allocator->Free(allocator, (void*)first);
  allocator->Free(allocator, (void*)second);
}

static void forget_values(void) {
  const ONNXTensorElementDataType kFloat = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  OrtValue *value = NULL, *map = NULL;
  check(ort->CreateTensorWithDataAsOrtValue(cpu, data, sizeof data, &kShape, 1, kFloat, &value)); /* borrowed */

  const int64_t two = 2, indices[] = {0, 5};
  const char* const words[] = {"one", "three"};
  check(ort->CreateTensorAsOrtValue(allocator, &two, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, &value)); /* strings */
  check(ort->FillStringTensor(value, words, 2));
  check(ort->FillStringTensorElement(value, "eleven", 0));

  check(ort->CreateSparseTensorAsOrtValue(allocator, &kShape, 1, kFloat, &value)); /* sparse */
  check(ort->FillSparseTensorCoo(value, cpu, &two, 1, data, indices, 2));

  OrtValue* parts[] = {tensor(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, 1), tensor(kFloat, 1)};
  check(ort->CreateValue((const OrtValue* const*)parts, 2, ONNX_TYPE_MAP, &map)); /* map */
  check(ort->GetValue(map, 0, allocator, &value));                                /* map keys */
  ort->ReleaseValue(parts[0]);
  ort->ReleaseValue(parts[1]);

  OrtSessionOptions* copy = NULL;
  OrtRunOptions* run_options = NULL;
  check(ort->CloneSessionOptions(options, &copy)); /* session options */
  check(ort->CreateRunOptions(&run_options));      /* run options */
}

static OrtSession* load(const char* folder, const char* name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.onnx", folder, name);
  OrtSession* session = NULL;
  check(ort->CreateSession(environment, path, options, &session));
  return session;
}

static const OrtApi* find_api(char** arguments) {
#ifdef LOAD_AT_RUN_TIME
  void* library = dlopen(arguments[3], RTLD_NOW | RTLD_LOCAL);
  if (!library) fprintf(stderr, "%s\n", dlerror());
  const OrtApiBase* (*get_base)(void) = (const OrtApiBase* (*)(void))dlsym(library, "OrtGetApiBase");
  const OrtApi* api = get_base()->GetApi((uint32_t)strtoul(arguments[4], NULL, 10));
  /* Shows whether the table is whole, also past the end of the header's. */
  void* const* slots = (void* const*)api;
  Dl_info owner;
  if (arguments[5]) printf("%d ", dladdr(slots[strtoul(arguments[5], NULL, 10)], &owner) != 0);
  return api;
#else
  (void)arguments;
  return OrtGetApiBase()->GetApi(ORT_API_VERSION);
#endif
}

int main(int count, char** arguments) {
  if (count < 3) return 2;
  const char* scenario = arguments[2];
  ort = find_api(arguments);
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "test", &environment));
  check(ort->DisableTelemetryEvents(environment));
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
  check(ort->CreateSessionOptions(&options));
  check(ort->SetIntraOpNumThreads(options, strcmp(scenario, "everything") ? 1 : 2));
  check(ort->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
  scale = load(arguments[1], "scale");
  split = load(arguments[1], "split");
  check(ort->CreateTensorWithDataAsOrtValue(cpu, data, sizeof data, &kShape, 1, 1, &input));

  if (!strcmp(scenario, "many")) {
    for (long made = strtol(arguments[3], NULL, 10); made > 0; --made) tensor(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, 1);
    usleep(500000);
    char line[256];
    for (FILE* status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);) {
      if (!strncmp(line, "VmHWM:", 6)) printf("%ld\n", strtol(line + 6, NULL, 10) * 1024);
    }
    return 0;
  }
  if (!strcmp(scenario, "misuse")) {
    OrtValue *value = tensor(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, kFloats), *output = NULL;
    ort->ReleaseValue(value);
    ort->ReleaseValue(value); /* second release */
    OrtStatus* status = ort->Run(scale, NULL, &kInput, (const OrtValue* const*)&value, 1, &kOutput, 1, &output);
    puts(status ? ort->GetErrorMessage(status) : "ran");
    infer(0);
    return 0;
  }
  const int forked = !strcmp(scenario, "fork");
  if (forked && fork() != 0) return wait(NULL) < 0;
  OrtValue* kept[kRounds];
  for (int round = 0; round < kRounds; ++round) {
    infer(0);
    if (forked || !strcmp(scenario, "output")) infer(1);
    if (!strcmp(scenario, "freed-at-exit")) kept[round] = tensor(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, kFloats);
    if (!strcmp(scenario, "everything")) forget_runs(), forget_binding(), forget_values();
    usleep(12000);
  }
  for (int round = 0; round < kRounds && !strcmp(scenario, "freed-at-exit"); ++round) ort->ReleaseValue(kept[round]);
  printf("%d\n", kRounds);
  return 0;
}
