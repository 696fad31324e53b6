// Fails each allocation of the hooks in turn, in a fresh process, while a correct program uses the real engine.
#include <gtest/gtest.h>
#include <onnxruntime_c_api.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "hook/symbols.hpp"
#include "record/environment.hpp"
#include "record/private_interface.hpp"

namespace {

thread_local long allocations_until_failure = -1;
bool failure_lasts = false;
bool failed = false;

}  // namespace

// The engine's own allocations come here too, and never fail.
[[gnu::noinline]] void* operator new(size_t bytes) {
  if (allocations_until_failure >= 0 && tenure::hook::is_ours(__builtin_return_address(0))) {
    const bool fails = allocations_until_failure == 0;
    if (!fails || !failure_lasts) --allocations_until_failure;
    failed |= fails;
    if (fails) throw std::bad_alloc();
  }
  return std::malloc(bytes);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

tenure::record::Recorder* tenure_private_recorder(const char*) {
  static auto* const recorder = new tenure::record::Recorder;
  return recorder;
}

namespace tenure::hook {
namespace {

enum Outcome { kSound = 10, kNeverFailed, kUnsound };

// y = Neg(x), on floats.
constexpr std::string_view kModel =
    "\x08\x08\x3a\x26\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg\x12\x01g"
    "\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01\x62\x09\x0a\x01y\x12\x04\x0a\x02\x08\x01\x42\x02\x10\x0d";

void check(const OrtStatus* status) {
  if (status) _exit(kUnsound);
}

// Returns whether the results are right, and each input was freed once.
bool infer(const OrtApi& ort, const OrtEnv* environment) {
  constexpr size_t kValues = 6;
  static int frees = 0;
  OrtAllocator counter{.version = ORT_API_VERSION, .Free = [](OrtAllocator*, void*) { ++frees; }};
  frees = 0;
  OrtSessionOptions* options = nullptr;
  OrtSession* session = nullptr;
  static OrtMemoryInfo* cpu = nullptr;
  OrtAllocator* allocator = nullptr;
  check(ort.CreateSessionOptions(&options));
  check(ort.SetIntraOpNumThreads(options, 1));
  check(ort.CreateSessionFromArray(environment, kModel.data(), kModel.size(), options, &session));
  check(ort.CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
  check(ort.GetAllocatorWithDefaultOptions(&allocator));
  counter.Info = [](const OrtAllocator*) -> const OrtMemoryInfo* { return cpu; };

  float number = 3;
  const int64_t shape = 1;
  std::array<OrtValue*, kValues> inputs{};
  for (OrtValue*& input : inputs) {
    check(ort.CreateTensorWithDataAndDeleterAsOrtValue(&counter, &number, sizeof number, &shape, 1,
                                                       ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  }
  const char *x = "x", *y = "y";
  OrtValue *sequence = nullptr, *output = nullptr, **bound = nullptr;
  OrtIoBinding* binding = nullptr;
  size_t count = 0;
  float *first = nullptr, *second = nullptr;
  check(ort.CreateValue(inputs.data(), inputs.size(), ONNX_TYPE_SEQUENCE, &sequence));
  check(ort.Run(session, nullptr, &x, inputs.data(), 1, &y, 1, &output));
  check(ort.CreateIoBinding(session, &binding));
  check(ort.BindInput(binding, x, output));
  check(ort.BindOutputToDevice(binding, y, cpu));
  check(ort.RunWithBinding(session, nullptr, binding));
  check(ort.GetBoundOutputValues(binding, allocator, &bound, &count));
  check(ort.GetTensorMutableData(output, reinterpret_cast<void**>(&first)));
  check(ort.GetTensorMutableData(bound[0], reinterpret_cast<void**>(&second)));
  const bool is_right = *first == -3 && *second == 3;

  ort.ReleaseIoBinding(binding);
  for (OrtValue* value : {sequence, output, bound[0]}) ort.ReleaseValue(value);
  for (OrtValue* input : inputs) ort.ReleaseValue(input);
  ort.ReleaseSession(session);
  ort.ReleaseSessionOptions(options);
  return is_right && frees == kValues;
}

class HookFaults : public testing::TestWithParam<std::tuple<bool, bool>> {};

TEST_P(HookFaults, NoFailedAllocationReachesTheHost) {
  const auto [guards, lasts] = GetParam();
  const std::string folder = testing::TempDir() + "hook-faults-" + std::to_string(getpid());
  // Past the hooks, so that each child meets them unused.
  OrtEnv* environment = nullptr;
  const auto get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(find_next("OrtGetApiBase"));
  const OrtApi& engine = *get_base()->GetApi(ORT_API_VERSION);
  ASSERT_EQ(engine.CreateEnv(ORT_LOGGING_LEVEL_ERROR, "test", &environment), nullptr);
  // A process's first session is slow to make.
  ASSERT_TRUE(infer(engine, environment));
  for (long allocation = 0;; ++allocation) {
    if (fork() == 0) {
      if (guards) setenv(record::kGuardVariable, "1", 1);
      close(STDERR_FILENO);
      tenure_private_recorder(record::kPrivateInterface)->start(folder);
      // Finding the original is not the hooks' own work.
      OrtGetApiBase();
      allocations_until_failure = allocation;
      failure_lasts = lasts;
      [&]() noexcept {
        const bool is_sound = infer(*OrtGetApiBase()->GetApi(ORT_API_VERSION), environment);
        _exit(!is_sound ? kUnsound : failed ? kSound : kNeverFailed);
      }();
    }
    int status = 0;
    wait(&status);
    ASSERT_TRUE(WIFEXITED(status)) << "allocation " << allocation;
    if (WEXITSTATUS(status) == kNeverFailed && allocation > 20) break;
    ASSERT_EQ(WEXITSTATUS(status), kSound) << "allocation " << allocation;
  }
  engine.ReleaseEnv(environment);
  std::filesystem::remove_all(folder);
}

INSTANTIATE_TEST_SUITE_P(GuardedAndLasting, HookFaults, testing::Combine(testing::Bool(), testing::Bool()));

}  // namespace
}  // namespace tenure::hook
