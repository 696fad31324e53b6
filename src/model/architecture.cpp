#include "model/architecture.hpp"

#include <algorithm>

namespace tenure::model {
namespace {

using enum Sums;

constexpr uint32_t kEncoder = kNoCache | kNoLogits | kNoOutputMatrix;
constexpr uint32_t kBert = kEncoder | kLayerNorm | kRawShares;

// A test compares each row with llama.cpp.
constexpr Architecture kArchitectures[] = {
    // Dense, or with experts where the file has them.
    {"llama"},
    {"apertus"},
    {"arcee"},
    {"bloom", kLayerNorm | kNoRope},
    {"chatglm"},
    {"command-r", kLayerNorm, kParallelAttentionLast},
    {"ernie4_5"},
    {"exaone"},
    {"falcon", kLayerNorm, kParallelOntoFeedForward},
    {"gemma", kScalesEmbedding},
    {"glm4"},
    {"gpt2", kLayerNorm | kNoRope},
    {"gptneox", kLayerNorm, kParallelAttentionLast},
    {"granite"},
    {"hunyuan-dense", kNormsAfterRope},
    {"internlm2"},
    {"minicpm", kScalesEmbedding},
    {"mistral3"},
    {"nemotron", kLayerNorm},
    {"olmo", kLayerNorm | kBareNorms},
    {"phi2", kLayerNorm, kParallelOntoAttention},
    {"phi3", 0, kLastOntoInput},
    {"qwen2"},
    {"qwen2vl"},
    {"qwen3"},
    {"qwen3vl"},
    {"seed_oss"},
    {"smollm3", kRopeGaps},
    {"stablelm", kLayerNorm},
    {"starcoder", kLayerNorm | kNoRope},
    {"starcoder2", kLayerNorm},
    // Experts.
    {"bailingmoe2", kRawShares},
    {"dbrx", kLayerNorm},
    {"deepseek", kRawShares},
    {"dots1", kRawShares},
    {"ernie4_5-moe"},
    {"glm4moe", kRawShares},
    {"granitemoe"},
    {"hunyuan-moe", kNormsAfterRope},
    {"minimax-m2"},
    {"olmoe", kRawShares},
    {"phimoe", 0, kLastOntoInput},
    {"qwen2moe", kRawShares},
    {"qwen3moe"},
    {"qwen3vlmoe"},
    // Sliding windows.
    {"cohere2", kLayerNorm | kRopeOnWindows, kParallelAttentionLast, 4},
    {"exaone4", kRopeOnWindows | kWindowIfDeep, kOntoResults, 4, 4096},
    {"gemma2", kScalesEmbedding, kOntoResults, 2, 4096},
    {"gemma3", kScalesEmbedding, kOntoResults, 6},
    {"gemma4", kScalesEmbedding | kNormsValues | kCopiesEmbedding, kOntoResults, 6},
    {"gpt-oss", kRawShares | kSoftmaxOfChosen, kOntoResults, 2},
    {"llama4", kRawShares | kRopeGaps | kChunked, kOntoResults, 4, 8192},
    {"olmo2", 0, kOntoResults, 4},
    // Latent attention.
    {"deepseek2", kRawShares},
    {"glm-dsa", kRawShares},
    {"mistral4", kRawShares},
    // Recurrent and hybrid.
    {"falcon-h1"},
    {"granitehybrid"},
    {"jamba", kNoRope | kRawShares, kBothOntoInput},
    {"lfm2", 0, kBothOntoInput, UINT32_MAX},
    {"lfm2moe", 0, kBothOntoInput},
    {"mamba"},
    {"mamba2"},
    {"nemotron_h", kNoRope | kRawShares},
    {"nemotron_h_moe", kNoRope | kRawShares},
    {"qwen35", kLoadsSpareLayers | kPicksRowsLast},
    {"qwen35moe", kLoadsSpareLayers | kPicksRowsLast},
    {"qwen3next", kRepeatsKeys},
    // Encoders, and diffusion models.
    {"bert", kBert | kNoRope},
    {"dream", kNoCache},
    {"eurobert", kEncoder},
    {"gemma-embedding", kNoCache | kNoLogits | kScalesEmbedding, kOntoResults, 6},
    {"jina-bert-v2", kBert | kNoRope},
    {"jina-bert-v3", kBert},
    {"llada", kNoCache},
    {"modern-bert", kBert, kOntoResults, 3},
    {"nomic-bert", kBert},
    {"nomic-bert-moe", kBert},
};

}  // namespace

const Architecture* architecture_named(std::string_view name) {
  const auto* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  return found == std::end(kArchitectures) ? nullptr : found;
}

}  // namespace tenure::model
