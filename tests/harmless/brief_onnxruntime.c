/* Usage: brief_onnxruntime MODEL. One correct request, as quickly as can be. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

void main_begins(void) __attribute__((weak));

static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (status) puts(ort->GetErrorMessage(status)), exit(1);
}

int main(int count, char** arguments) {
  if (count < 2) return 2;
  if (main_begins) main_begins();
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* environment = NULL;
  OrtAllocator* allocator = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  OrtValue *input = NULL, *output = NULL;
  const int64_t length = 1024;
  const char *const input_name = "x", *const output_name = "y";
  float* data = NULL;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "test", &environment));
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateSessionOptions(&options));
  check(ort->SetIntraOpNumThreads(options, 1));
  check(ort->CreateSession(environment, arguments[1], options, &session));
  check(ort->CreateTensorAsOrtValue(allocator, &length, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  check(ort->GetTensorMutableData(input, (void**)&data));
  for (int at = 0; at < length; ++at) data[at] = (float)at;
  check(ort->Run(session, NULL, &input_name, (const OrtValue* const*)&input, 1, &output_name, 1, &output));
  check(ort->GetTensorMutableData(output, (void**)&data));
  printf("%a\ndone\n", data[length - 1]);
  ort->ReleaseValue(output);
  ort->ReleaseValue(input);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(environment);
  return 0;
}
