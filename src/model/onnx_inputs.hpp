// The inputs of one run of an ONNX model, from the shapes that the user gave.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "model/onnx.hpp"

namespace tenure::model {

struct Feed {
  std::string name;
  int type = 0;
  Dimensions dimensions;
  double fill = 0;      // every element's value
  bool varied = false;  // or each is one of the first hundred tokens, since a model's work may depend on them

  uint64_t bytes() const { return onnx_bytes(type, dimensions).value_or(0); }
};

// An empty name stands for every input that can take the shape.
using Shapes = std::vector<std::pair<std::string, Dimensions>>;
using Fills = std::vector<std::pair<std::string, double>>;

struct Feeds {
  std::vector<Feed> inputs;
  std::vector<std::string> assumed;  // the inputs with a side that nothing gave
};

// A free side takes the length that its name has elsewhere, or else 1, or 0 for a cache of earlier tokens.
// Throws InputError if a shape contradicts the model.
Feeds resolve_feeds(const Onnx& model, const Shapes& shapes, const Fills& fills);

// "8x512", or "scalar".
std::string dimensions_text(const Dimensions& dimensions);

}  // namespace tenure::model
