// An ONNX file, through its inputs' shapes and the count of its live tensors. The last bytes choose a shape.
#include "base/error.hpp"
#include "base/text.hpp"
#include "fuzz.hpp"
#include "model/onnx_estimate.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tenure;
  using fuzz::require;
  fuzz::Input input(data, size);
  model::Dimensions shape(input.below(5));
  for (int64_t& length : shape) length = static_cast<int64_t>(input.number() % INT32_MAX);
  try {
    const model::Onnx onnx = model::read_onnx(fuzz::file_with(input.rest()));
    uint64_t by_type = 0;
    for (const auto& [type, bytes] : onnx.bytes_by_type) by_type += bytes;
    require(by_type == onnx.weight_bytes && onnx.external_bytes <= by_type, "the weights add up");
    const model::Feeds feeds = resolve_feeds(onnx, shape.empty() ? model::Shapes() : model::Shapes{{"", shape}}, {});
    const uint64_t peak = live_tensors(onnx, feeds.inputs).peak_bytes.value_or(0);
    require((peak | load_peak_estimate(onnx)) >> 60 == 0, "no figure has wrapped");
  } catch (const InputError& refusal) {
    require(printable(refusal.what()) == refusal.what(), "a refusal is printable");
  }
  return 0;
}
