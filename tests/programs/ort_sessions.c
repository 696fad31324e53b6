// Usage: ort_sessions MODEL. Keeps 6 sessions, and releases as many.
#include <onnxruntime_c_api.h>
#include <unistd.h>

int main(int count, char** arguments) {
  const OrtApi* api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* environment;
  OrtSessionOptions* options;
  if (count != 2 || api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "sessions", &environment) ||
      api->CreateSessionOptions(&options) || api->SetIntraOpNumThreads(options, 1))
    return 1;
  for (int round = 0; round < 6; ++round) {
    OrtSession* session;
    if (api->CreateSession(environment, arguments[1], options, &session)) return 1;
    api->ReleaseSession(session);
    if (api->CreateSession(environment, arguments[1], options, &session)) return 1;  // session
    usleep(400000);
  }
  return 0;
}
