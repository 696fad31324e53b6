// A vision or audio projector: the encoder in a GGUF file of its own, which llama.cpp loads with --mmproj.
#pragma once

#include <vector>

#include "model/model.hpp"
#include "model/settings.hpp"

namespace tenure::model {

struct Encoder {
  uint64_t layers = 0;
  uint64_t width = 0;
  uint64_t heads = 0;
  uint64_t hidden = 0;
  uint64_t positions = 0;     // patches of an image, or frames of sound
  uint64_t input_floats = 0;  // for each position
  bool fused = false;         // one matrix gives queries, keys and values
  bool gated = false;
  bool rotary = false;
  bool layer_norms = false;
  bool masked = false;
};

struct Projector {
  Stored weights;
  std::vector<Encoder> encoders;
  uint64_t image_tokens = 0;  // what was planned for, if the size of an image is free
};

// With no `image_tokens`, for the image that llama.cpp warms up with. Throws InputError.
Projector describe_projector(const Gguf& gguf, uint64_t image_tokens);

// Its weights and compute buffers.
uint64_t projector_bytes(const Projector& projector, const Settings& settings);

}  // namespace tenure::model
