// What a GGUF header says about a model, checked against its own tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gguf.hpp"

namespace tenure::model {

// How an architecture's graph differs from llama's.
struct Architecture {
  std::string_view name;
  bool scales_embedding = false;
  bool scales_query = false;
  bool caps_attention = false;
  bool always_caps_logits = false;
  bool fused_gate = false;        // one matrix gives the feed-forward's gate and its input
  bool adds_to_residual = false;  // a layer's last sum overwrites the residual, not the feed-forward's result
  uint32_t window_period = 0;     // each such layer sees the whole context, and the others a window
  uint32_t default_window = 0;
};

// A tensor that the model lacks has no bytes.
struct Weight {
  uint64_t bytes = 0;
  uint64_t rows = 0;
  explicit operator bool() const { return bytes != 0; }
};

struct Linear {
  Weight matrix;
  Weight bias;
};

struct Layer {
  uint64_t bytes = 0;
  bool windowed = false;
  Weight attention_norm, query_norm, key_norm, attention_post_norm;
  Linear fused_qkv, query, key, value, attention_output;
  Weight feed_forward_norm, feed_forward_post_norm;
  Weight router;  // with it, the next three hold every expert
  Linear gate, up, down;
};

struct Transformer {
  Architecture architecture;
  uint64_t width = 0;
  uint64_t heads = 0;
  uint64_t kv_heads = 0;
  uint64_t head_width = 0;
  uint64_t experts_used = 0;
  uint64_t window = 0;
  bool caps_logits = false;
  Weight output_norm;
  Linear output;
  std::vector<Weight> rope_factors;  // shared by the layers: each device that has one holds a copy

  uint64_t kv_width() const { return kv_heads * head_width; }
};

struct Model {
  std::string architecture;
  uint64_t trained_context = 0;  // 0 if the header does not say
  uint64_t input_bytes = 0;      // always on the host
  uint64_t output_bytes = 0;
  uint64_t tied_bytes = 0;  // the embedding, if it is the output matrix too
  std::vector<Layer> layers;

  // Absent if only the weights are known; then `why_unknown` gives the reason.
  std::optional<Transformer> transformer;
  std::string why_unknown;

  // llama.cpp counts the output as one more layer.
  uint32_t placed_layers() const { return static_cast<uint32_t>(layers.size()) + 1; }
};

// Throws InputError if the keys and the tensors contradict each other.
Model describe(const Gguf& gguf);

}  // namespace tenure::model
