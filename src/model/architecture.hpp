// A layer's tensors say which family it belongs to. An architecture adds only what they leave unsaid.
#pragma once

#include <cstdint>
#include <string_view>

namespace tenure::model {

enum Trait : uint32_t {
  kLayerNorm = 1U << 0,  // in place of RMS norms, which can overwrite their input
  kBareNorms = 1U << 1,  // its norms have no weights
  kScalesEmbedding = 1U << 2,
  kNoRope = 1U << 3,
  kRopeOnWindows = 1U << 4,  // if any layer has a window, only those have rotary positions
  kRopeGaps = 1U << 5,       // each fourth layer has none
  kNormsAfterRope = 1U << 6,
  kNoCache = 1U << 7,  // every token sees every other, in one micro-batch
  kNoLogits = 1U << 8,
  kNoOutputMatrix = 1U << 9,     // llama.cpp does not even copy the embedding to serve as one
  kRawShares = 1U << 10,         // the chosen experts' shares are not normalised, unless a key says so
  kSoftmaxOfChosen = 1U << 11,   // the softmax follows the choice of experts
  kChunked = 1U << 12,           // Llama 4: a fixed window, and shares that weigh an expert's input
  kRepeatsKeys = 1U << 13,       // a delta net's queries and keys are copied for each value head
  kNormsValues = 1U << 14,       // Gemma 4, whose windowed layers also do without the rope factors
  kLoadsSpareLayers = 1U << 15,  // the layers that predict further tokens are loaded, though not run
  kPicksRowsLast = 1U << 16,     // the rows that need logits are picked after the last layer, not inside it
  kWindowIfDeep = 1U << 17,      // only the model of 64 layers has windows
  kCopiesEmbedding = 1U << 18,   // even the host holds it twice, if it is the output matrix too
};

// How a layer sums its input, its attention and its feed-forward. A sum overwrites its first operand if it can.
enum class Sums : uint8_t {
  kOntoResults,
  kLastOntoInput,
  kBothOntoInput,
  // Attention and feed-forward both read the layer's input.
  kParallelOntoAttention,
  kParallelOntoFeedForward,
  kParallelAttentionLast,
};

struct Architecture {
  std::string_view name;
  uint32_t traits = 0;
  Sums sums = Sums::kOntoResults;
  uint32_t window_period = 0;  // each such layer sees the whole context; 0 if llama.cpp gives it no windows
  uint32_t default_window = 0;

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

// Null if there is no row for it.
const Architecture* architecture_named(std::string_view name);

}  // namespace tenure::model
