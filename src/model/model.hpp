// What a GGUF header says about a model, checked against its own tensors.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/architecture.hpp"
#include "model/gguf.hpp"

namespace tenure::model {

// What may keep a tensor on the host while its layer is on a GPU.
enum class Stay : uint8_t { kWithLayer, kExpert, kUnusualScan, kOnHost };
inline constexpr size_t kStays = 4;

// A tensor that the model lacks has no bytes.
struct Weight {
  uint64_t bytes = 0;
  uint32_t columns = 0;
  uint32_t rows = 0;
  Stay stay = Stay::kWithLayer;
  explicit operator bool() const { return bytes != 0; }
};

// A matrix or a norm's scale, and its bias.
struct Linear {
  Weight matrix;
  Weight bias;
  explicit operator bool() const { return static_cast<bool>(matrix); }
};

// The bytes of some tensors, when a buffer aligns each to 16, 32 or 64.
class Stored {
 public:
  void add(uint64_t bytes);
  uint64_t aligned_to(uint64_t alignment) const { return sums_[alignment / 32]; }
  explicit operator bool() const { return sums_[0] != 0; }

 private:
  std::array<uint64_t, 3> sums_{};
};

// Keys and values are expanded from one short vector for each token, or never expanded at all.
struct Latent {
  Linear query_down, query_norm, down, norm;
  Linear key_up, value_up;  // with these, the cache holds only the short vector
  Linear up;
  uint64_t rank = 0;
  uint64_t rope_width = 0;
  uint64_t plain_width = 0;  // the rest of a query's head
};

struct Attention {
  uint64_t heads = 0;
  uint64_t kv_heads = 0;
  uint64_t key_width = 0;  // of one head, as the cache holds it
  uint64_t value_width = 0;
  bool windowed = false;
  bool rotary = true;
  bool gated = false;                   // the query's matrix also gives a gate for the result
  std::optional<size_t> borrows_cache;  // from that layer
  Linear fused, query, key, value, output, query_norm, key_norm;
  Weight sinks;
  std::optional<Latent> latent;

  uint64_t key_row() const { return kv_heads * key_width; }
  uint64_t value_row() const { return latent && latent->key_up ? 0 : kv_heads * value_width; }
};

struct Recurrence {
  enum class Kind : uint8_t { kMamba, kMamba2, kDeltaNet, kShortConvolution };
  Kind kind = Kind::kMamba;
  uint64_t inner = 0;
  uint64_t channels = 0;  // of the convolution
  uint64_t heads = 0;
  uint64_t history = 0;  // floats that each sequence keeps for the convolution
  uint64_t state = 0;    // and for the scan
  Linear in, gate, convolution, selection, step, step_norm, b_norm, c_norm, alpha, beta, norm, out;
  Weight decay, skip;
};

struct FeedForward {
  Linear gate, up, down;
  explicit operator bool() const { return static_cast<bool>(down); }
};

struct Experts {
  Linear router;
  Weight choice_bias, router_scale, output_scale;
  FeedForward stacked;  // each matrix holds every expert
  FeedForward shared;
  Linear shared_gate, narrow, widen;
  Linear norm, post_norm, dense_post_norm;  // beside a dense feed-forward
};

struct Layer {
  std::array<Stored, kStays> stored;
  bool runs = true;
  Linear norm, second_norm, post_norm, feed_forward_norm, feed_forward_post_norm;
  Linear sum_norm, last_norm;  // after each sum, as in BERT
  std::optional<Attention> attention;
  std::optional<Recurrence> recurrence;
  FeedForward feed_forward;
  std::optional<Experts> experts;
  Linear own_gate, own_projection, own_norm;  // for the embedding that each layer has of its own
  Weight scale;
};

struct Transformer {
  Architecture architecture;
  bool inferred = false;  // its name has no row, so this goes by its tensors alone
  uint64_t width = 0;
  uint64_t stacked_inputs = 0;  // further embeddings of an image, which the first layers add
  uint64_t position_axes = 1;
  uint64_t experts = 0;
  uint64_t experts_used = 0;
  uint64_t expert_groups = 0;
  uint64_t groups_used = 0;
  bool normalises_shares = true;
  bool scales_shares = false;
  bool scales_residuals = false;
  bool causal = true;
  uint64_t window = 0;
  uint64_t widest_value_row = 0;
  Weight positions, token_types, own_embeddings;
  Linear embedding_norm, own_projection, own_norm, output_norm, output;
  Weight rope_factors;
  Stored all_rope_factors;  // each device with a layer that reads them holds a copy

  bool has(Trait trait) const { return architecture.has(trait); }
};

struct Model {
  std::string architecture;
  uint64_t trained_context = 0;  // 0 if the header does not say
  Stored input;                  // always on the host
  Stored output;
  uint64_t tied_bytes = 0;  // the embedding, if it is the output matrix too
  std::vector<Layer> layers;

  // Absent if only the weights are known; then `why_unknown` gives the reason.
  std::optional<Transformer> transformer;
  std::string why_unknown;

  // llama.cpp counts the output as one more layer.
  uint32_t placed_layers() const { return static_cast<uint32_t>(layers.size()) + 1; }
  bool has_experts() const;
  bool has_windows() const { return transformer && transformer->window > 0 && !transformer->has(kNoCache); }
};

// Says which of the layers' tensors are kept on the host, by name.
using KeptOnHost = std::function<bool(const std::string&)>;

// Throws InputError if the keys and the tensors contradict each other.
Model describe(const Gguf& gguf, const KeptOnHost& kept = nullptr);

// From the keys alone: a name, a context and a number of layers, with no weights.
Model outline(const Gguf& gguf);

}  // namespace tenure::model
