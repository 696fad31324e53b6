// onnxruntime_settings LIBRARY MODEL STEP...: takes the steps in order, on any version of the engine, and prints how
// each ended. The model takes a vector of floats, and its output is as large.
#define ORT_API_MANUAL_INIT
#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <future>
#include <map>
#include <vector>

#include "support.hpp"

namespace {

constexpr size_t kLargeBytes = 64 << 20;
constexpr uint32_t kOldestVersion = 16;

// Copies its input, and takes scratch space in each step of a parallel loop, as attention does.
struct Looping : Ort::CustomOpBase<Looping, Looping> {
  void* CreateKernel(const OrtApi&, const OrtKernelInfo*) const { return new Looping; }
  const char* GetName() const { return "Looping"; }
  size_t GetInputTypeCount() const { return 1; }
  size_t GetOutputTypeCount() const { return 1; }
  ONNXTensorElementDataType GetInputType(size_t) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  ONNXTensorElementDataType GetOutputType(size_t) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  void Compute(OrtKernelContext* raw) {
    const Ort::KernelContext context(raw);
    const auto type = context.GetInput(0).GetTensorTypeAndShapeInfo();
    std::copy_n(context.GetInput(0).GetTensorData<float>(), type.GetElementCount(),
                context.GetOutput(0, type.GetShape()).GetTensorMutableData<float>());
    const auto step = [](void* allocator, size_t) {
      Ort::UnownedAllocator scratch(static_cast<OrtAllocator*>(allocator));
      void* block = scratch.Alloc(kLargeBytes);
      usleep(2000);
      scratch.Free(block);
    };
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    const Ort::Allocator allocator(context.GetAllocator(*memory));
    context.ParallelFor(step, 12, 0, static_cast<OrtAllocator*>(allocator));
  }
};

class Program {
 public:
  Program(const OrtApiBase* base, const char* model) : base_(base), model_(model) { options_.SetIntraOpNumThreads(3); }

  void take(const std::string& step) {
    const OrtApi& api = Ort::GetApi();
    const auto arena = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const std::map<std::string, std::function<void()>> steps{
        {"scope", [&] { tenure_pool_onnxruntime(scope_->handle(), base_, options_); }},
        {"v1", [&] { environment_.CreateAndRegisterAllocator(arena, nullptr); }},
        {"v2", [&] { environment_.CreateAndRegisterAllocatorV2("CPUExecutionProvider", arena, {}, nullptr); }},
        {"unregister", [&] { Ort::ThrowOnError(api.UnregisterAllocator(environment_, arena)); }},
        {"create-shared",
         [&] {
           Ort::ThrowOnError(api.CreateSharedAllocator(environment_, cpu(), OrtDeviceMemoryType_DEFAULT,
                                                       OrtDeviceAllocator, nullptr, nullptr));
         }},
        {"release-shared",
         [&] { Ort::ThrowOnError(api.ReleaseSharedAllocator(environment_, cpu(), OrtDeviceMemoryType_DEFAULT)); }},
        {"share", [&] { options_.AddConfigEntry("session.use_env_allocators", "1"); }},
        {"parallel", [&] { options_.SetExecutionMode(ORT_PARALLEL).SetInterOpNumThreads(3); }},
        {"operator", [&] { add_operator(); }},
        {"session", [&] { session_ = Ort::Session(environment_, model_, options_); }},
        {"shrink", [&] { run_options_.AddConfigEntry("memory.enable_memory_arena_shrinkage", "cpu:0"); }},
        {"shrink-gpu", [&] { run_options_.AddConfigEntry("memory.enable_memory_arena_shrinkage", "cpu:0;gpu:0"); }},
        {"small", [&] { run(1024, false); }},
        {"large", [&] { run(kLargeBytes, false); }},
        {"large-async", [&] { run(kLargeBytes, true); }},
    };
    steps.at(step)();
  }

 private:
  const OrtEpDevice* cpu() const { return environment_.GetEpDevices().back(); }

  void add_operator() {
    domain_.Add(&looping_);
    options_.Add(domain_);
  }

  void run(size_t bytes, bool on_engines_thread) {
    std::vector<float> input(bytes / sizeof(float), 1);
    const auto length = static_cast<int64_t>(input.size());
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    const Ort::Value value = Ort::Value::CreateTensor(memory, input.data(), input.size(), &length, 1);
    const char* names[] = {"x", "y"};
    Ort::Value output(nullptr);
    if (on_engines_thread) {
      static std::promise<OrtStatus*> ended;
      const auto on_end = [](void*, OrtValue**, size_t, OrtStatus* status) { ended.set_value(status); };
      session_.RunAsync(run_options_, names, &value, 1, names + 1, &output, 1, on_end, nullptr);
      Ort::ThrowOnError(ended.get_future().get());
    } else {
      session_.Run(run_options_, names, &value, 1, names + 1, &output, 1);
    }
    if (output.GetTensorMutableData<float>()[length - 1] != 1) std::abort();
  }

  const OrtApiBase* base_;
  const char* model_;
  std::optional<tenure::Scope> scope_ = scope_if_wanted();
  Ort::Env environment_{ORT_LOGGING_LEVEL_FATAL};
  Looping looping_;
  Ort::CustomOpDomain domain_{"test"};
  Ort::SessionOptions options_;
  Ort::RunOptions run_options_;
  Ort::Session session_{nullptr};
};

}  // namespace

int main(int count, char** arguments) {
  const auto* base =
      reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(dlopen(arguments[1], RTLD_NOW), "OrtGetApiBase"))();
  Ort::InitApi(base->GetApi(kOldestVersion));
  Program program(base, arguments[2]);
  for (int at = 3; at < count; ++at) {
    try {
      program.take(arguments[at]);
      show(arguments[at], "ok");
    } catch (const Ort::Exception& error) {
      show(arguments[at], error.what());
    }
  }
}
