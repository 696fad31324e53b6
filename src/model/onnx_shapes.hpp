// The shapes of a node's results. Small tensors carry their values, since later shapes are computed from them.
#pragma once

#include <span>

#include "model/onnx.hpp"

namespace tenure::model {

// An input that the node leaves out is null. Empty if the step is not known, or its shapes depend on the data.
std::vector<OnnxTensor> infer_results(const OnnxNode& node, std::span<const OnnxTensor* const> inputs);

// Whether its result is its first input's memory, under another shape.
bool only_reshapes(const OnnxNode& node);

}  // namespace tenure::model
