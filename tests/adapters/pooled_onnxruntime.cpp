// pooled_onnxruntime MODEL.onnx serve|spike|swap|leak|own-allocator|no-options. The model takes rows of 256 floats.
#include <onnxruntime_cxx_api.h>
#include <tenure/pool.h>

#include <algorithm>
#include <vector>

#include "support.hpp"

namespace {

constexpr int64_t kWidth = 256;
constexpr int64_t kManyRows = 16384;

// Any model may use it. A session that loses the options' custom operators cannot load such a model.
struct Same : Ort::CustomOpBase<Same, Same> {
  void* CreateKernel(const OrtApi&, const OrtKernelInfo*) const { return new Same; }
  const char* GetName() const { return "Same"; }
  size_t GetInputTypeCount() const { return 1; }
  size_t GetOutputTypeCount() const { return 1; }
  ONNXTensorElementDataType GetInputType(size_t) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  ONNXTensorElementDataType GetOutputType(size_t) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  void Compute(OrtKernelContext* raw) {
    const Ort::KernelContext context(raw);
    const auto type = context.GetInput(0).GetTensorTypeAndShapeInfo();
    std::copy_n(context.GetInput(0).GetTensorData<float>(), type.GetElementCount(),
                context.GetOutput(0, type.GetShape()).GetTensorMutableData<float>());
  }
};

Ort::Value infer(Ort::Session& session, int64_t rows) {
  std::vector<float> input(static_cast<size_t>(rows * kWidth));
  for (size_t at = 0; at < input.size(); ++at) input[at] = static_cast<float>(at % 97) / 97;
  const int64_t shape[] = {rows, kWidth};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const Ort::Value value = Ort::Value::CreateTensor(memory, input.data(), input.size(), shape, 2);
  const char* names[] = {"x", "y"};
  return std::move(session.Run({}, names, &value, 1, names + 1, 1).front());  // the run
}

uint64_t digest_of(const Ort::Value& value) {
  return digest(value.GetTensorData<float>(), value.GetTensorTypeAndShapeInfo().GetElementCount());
}

void serve(Ort::Session session, std::optional<tenure::Scope>& scope) {
  try {
    show("large", digest_of(infer(session, kManyRows)));
  } catch (const Ort::Exception& error) {
    show("refused", error.what());
  }
  show("uncaught", static_cast<uint64_t>(std::uncaught_exceptions()));
  std::optional output = infer(session, 64);
  session = Ort::Session(nullptr);
  show("peak", usage_of(scope).peak_bytes);
  show("outliving", usage_of(scope).live_bytes);
  if (scope) show("held", scope->close() == tenure::CloseResult::kHeld);
  tenure_trim();
  show("small", digest_of(*output));
  output.reset();
  show("left", usage_of(std::nullopt).live_bytes);
}

void trickle(Ort::Session& session, int milliseconds, bool leaks = false) {
  for (int round = 0; round < milliseconds / 20; ++round) {
    Ort::Value output = infer(session, 64);
    if (leaks) output.release();
    usleep(20000);
  }
}

}  // namespace

int main(int, char** arguments) try {
  const std::string_view scenario = arguments[2];
  Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  const Same same;
  Ort::CustomOpDomain domain("test");
  domain.Add(&same);
  options.Add(domain);
  if (scenario == "no-options") options = Ort::SessionOptions(nullptr);
  std::optional<tenure::Scope> scope = scope_if_wanted();
  if (scope) tenure::pool_onnxruntime(*scope, options);
  const auto load = [&] { return Ort::Session(environment, arguments[1], options); };
  Ort::Session session = load();
  if (scenario == "spike") {
    trickle(session, 200);
    show("before", resident());
    infer(session, 2 * kManyRows);
    trickle(session, 3000);
    show("after", resident());
  } else if (scenario == "swap") {
    for (int round = 1; round <= 100; ++round) {
      session = load();
      infer(session, int64_t{1} + round % 7);
      if (round == 1 || round == 100) show(round == 1 ? "before" : "after", resident());
    }
  } else if (scenario == "leak") {
    trickle(session, 3500, true);
  } else if (scenario == "own-allocator") {
    environment.CreateAndRegisterAllocator(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault), nullptr);
    serve(load(), scope);
  } else {
    serve(std::move(session), scope);
  }
} catch (const Ort::Exception& error) {
  show("failed", error.what());
}
