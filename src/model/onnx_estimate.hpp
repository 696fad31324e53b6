// What can be said of an ONNX model's memory without an engine.
#pragma once

#include "model/onnx_inputs.hpp"

namespace tenure::model {

// What ONNX Runtime's process holds on the CPU, by rules of thumb from its measured loads.
uint64_t loaded_estimate(const Onnx& model);
uint64_t load_peak_estimate(const Onnx& model);

struct LiveTensors {
  std::optional<uint64_t> peak_bytes;
  std::string obstacle;  // why there is no figure
};

// The most bytes of tensors that are alive at once, in the graph as it is stored.
LiveTensors live_tensors(const Onnx& model, const std::vector<Feed>& inputs);

}  // namespace tenure::model
