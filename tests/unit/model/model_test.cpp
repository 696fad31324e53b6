#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "model/fit.hpp"

namespace tenure::model {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string integer(uint64_t value, size_t bytes) { return {reinterpret_cast<const char*>(&value), bytes}; }
std::string text(const std::string& value) { return integer(value.size(), 8) + value; }

// The header of a llama model with F32 weights.
std::string small_header(uint64_t layers) {
  constexpr uint64_t kWidth = 128;
  std::string keys = text("general.architecture") + integer(8, 4) + text("llama");
  keys += text("tokenizer.ggml.tokens") + integer(9, 4) + integer(8, 4) + integer(2, 8) + text("a") + text("b");
  keys += text("llama.block_count") + integer(4, 4) + integer(layers, 4);
  keys += text("llama.embedding_length") + integer(4, 4) + integer(kWidth, 4);
  keys += text("llama.attention.head_count") + integer(4, 4) + integer(2, 4);
  std::string tensors;
  uint64_t count = 0;
  uint64_t start = 0;
  const auto add = [&](const std::string& name, uint64_t rows) {
    tensors += text(name + ".weight") + integer(2, 4) + integer(kWidth, 8) + integer(rows, 8) + integer(0, 4) +
               integer(start, 8);
    start += kWidth * rows * 4;
    ++count;
  };
  add("token_embd", 1000);
  add("output_norm", 1);
  for (uint64_t layer = 0; layer < layers; ++layer) {
    for (const char* name : {"attn_norm", "ffn_norm"}) add(strf("blk.{}.{}", layer, name), 1);
    for (const char* name : {"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"}) {
      add(strf("blk.{}.{}", layer, name), kWidth);
    }
  }
  return "GGUF" + integer(3, 4) + integer(count, 8) + integer(5, 8) + keys + tensors;
}

Model load(const std::string& bytes) {
  const Descriptor file(memfd_create("model", 0));
  EXPECT_TRUE(write_all(file.get(), bytes));
  return describe(read_gguf(strf("/proc/self/fd/{}", file.get())));
}

std::string refusal(const std::string& bytes) {
  try {
    find_remedies(load(bytes), {.context = 1024, .gpu_layers = {1}}, {kMiB, kMiB});
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

TEST(Gguf, AHeaderCutAnywhereIsRefusedWithAnOffset) {
  const std::string header = small_header(1);
  EXPECT_EQ(refusal(header), "");
  for (size_t length = 0; length < header.size(); ++length) {
    EXPECT_THAT(refusal(header.substr(0, length)), testing::ContainsRegex("offset [0-9]+: .*cut off")) << length;
  }
}

TEST(Gguf, AnyWrongByteIsRefusedWithAnOffsetOrPlanned) {
  const std::string header = small_header(1);
  size_t refused = 0;
  for (size_t at = 0; at < header.size(); ++at) {
    for (const char wrong : {'\x00', '\x09', '\xff'}) {
      std::string changed = header;
      changed[at] = wrong;
      const std::string message = refusal(changed);
      if (message.empty()) continue;
      EXPECT_THAT(message, HasSubstr(": offset "));
      ++refused;
    }
  }
  EXPECT_GT(refused, header.size());
}

TEST(Settings, LayersAreSharedAsLlamaCppRoundsThem) {
  EXPECT_THAT(share_layers(33, {8, 12}), ElementsAre(14, 19));
  EXPECT_THAT(share_layers(33, {0, 1, 0}), ElementsAre(0, 33, 0));
  // The flags give counts as shares, so counts must come back unchanged.
  for (uint32_t first = 0; first <= 127; ++first) {
    EXPECT_THAT(share_layers(127, {static_cast<float>(first), static_cast<float>(127 - first)}),
                ElementsAre(first, 127 - first));
  }
}

// By trying every count on every GPU; -1 if none fits.
int most_layers_by_trial(const Model& model, Settings settings, const Capacities& capacities) {
  const bool two = settings.gpu_layers.size() == 2;
  for (uint32_t layers = model.placed_layers() + 1; layers-- > 0;) {
    for (uint32_t first = two ? 0 : layers; first <= layers; ++first) {
      settings.gpu_layers = two ? std::vector{first, layers - first} : std::vector{first};
      if (fits(estimate(model, settings), capacities)) return static_cast<int>(layers);
    }
  }
  return -1;
}

TEST(Fit, RemediesFitAndGoAsFarAsPossible) {
  const Model model = load(small_header(8));
  std::mt19937 chance(5);
  int partial = 0;
  for (int round = 0; round < 200; ++round) {
    Capacities capacities{round % 5 == 0 ? 6 * kMiB : kGiB};
    for (int gpu = 0; gpu <= round % 2; ++gpu) capacities.push_back(chance() % (12 * kMiB));
    Settings asked{.context = 256 + chance() % 4000, .micro_batch = 64, .flash_attention = round % 3 != 0};
    asked.gpu_layers = share_layers(model.placed_layers(), std::vector<float>(capacities.size() - 1, 1));
    if (fits(estimate(model, asked), capacities)) continue;
    int most = -1;
    for (Remedy& remedy : find_remedies(model, asked, capacities)) {
      EXPECT_TRUE(fits(estimate(model, remedy.settings), capacities)) << remedy.summary;
      if (remedy.kind == "gpu-layers") most = static_cast<int>(remedy.settings.offloaded_layers());
      if (remedy.kind == "context") {
        remedy.settings.context += kContextStep;
        EXPECT_FALSE(fits(estimate(model, remedy.settings), capacities));
      }
    }
    EXPECT_EQ(most, most_layers_by_trial(model, asked, capacities)) << "round " << round;
    partial += most > 0;
  }
  EXPECT_GT(partial, 50);
}

}  // namespace
}  // namespace tenure::model
