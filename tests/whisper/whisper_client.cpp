// whisper_client MODEL leak|fixed|reload|once|misuse. It knows nothing of tenure, and prints "key: value" lines.
#include <unistd.h>
#include <whisper.h>

#include <cmath>
#include <cstdio>
#include <string_view>
#include <vector>

#include "base/cpu.hpp"
#include "engines/whisper/calls.hpp"

static_assert(sizeof(whisper_context_params) > 16 && 2 * sizeof(whisper_full_params) <= sizeof(tenure::cpu::ByValue));
static_assert(sizeof(whisper_token_data) >= tenure::engines::whisper::kLeastTokenBytes);

namespace {

constexpr int kRounds = 24;

const std::vector<float>& tone() {
  static const std::vector<float> samples = [] {
    std::vector<float> wave(2 * WHISPER_SAMPLE_RATE);
    for (size_t at = 0; at < wave.size(); ++at) wave[at] = std::sin(static_cast<float>(at) / 9);
    return wave;
  }();
  return samples;
}

int transcribe(whisper_context* context, whisper_state* state) {
  whisper_full_params settings = whisper_full_default_params(WHISPER_SAMPLING_GREEDY);
  settings.n_threads = settings.greedy.best_of = 1;
  settings.max_tokens = 4;
  settings.temperature_inc = 0;
  settings.print_progress = settings.suppress_blank = false;
  settings.single_segment = settings.no_timestamps = true;
  const auto count = static_cast<int>(tone().size());
  return whisper_full_with_state(context, state, settings, tone().data(), count);  // run
}

// The first word's logits, summed.
double listen(whisper_context* context, whisper_state* state) {
  const whisper_token start = whisper_token_sot(context);
  if (whisper_pcm_to_mel_with_state(context, state, tone().data(), static_cast<int>(tone().size()), 1) ||
      whisper_encode_with_state(context, state, 0, 1) || whisper_decode_with_state(context, state, &start, 1, 0, 1)) {
    return 0;
  }
  double sum = 0;
  for (int at = 0; at < whisper_n_vocab(context); ++at) sum += whisper_get_logits_from_state(state)[at];
  return sum;
}

void serve(whisper_context* context, bool leaks) {
  for (int round = 0; round < kRounds; ++round) {
    whisper_state* state = whisper_init_state(context);  // state
    if (listen(context, state) == 0) return;
    if (!leaks) whisper_free_state(state);
    usleep(120'000);
  }
  std::printf("rounds: %d\n", kRounds);
}

void reload(const char* path) {
  for (int round = 0; round < kRounds; ++round) {
    whisper_context* context = whisper_init_from_file_with_params(path, whisper_context_default_params());  // reload
    if (round % 2) whisper_free(context);
    usleep(150'000);
  }
}

void misuse(whisper_context* context) {
  whisper_state* state = whisper_init_state(context);
  whisper_free_state(state);
  whisper_free_state(state);  // again
  std::printf("late: %d\n", transcribe(context, state));
}

}  // namespace

int main(int, char** arguments) {
  const std::string_view scenario = arguments[2];
  whisper_log_set([](ggml_log_level, const char* text, void*) { std::fputs(text, stdout); }, nullptr);
  std::printf("graph: %zu\n", ggml_tensor_overhead() * 4096 + ggml_graph_overhead());
  if (scenario == "reload") return reload(arguments[1]), 0;
  const whisper_context_params settings = whisper_context_default_params();
  whisper_context* context = whisper_init_from_file_with_params_no_state(arguments[1], settings);  // model
  std::printf("loaded: %d\n", context != nullptr);
  if (!context) return 0;
  if (scenario == "once") {
    whisper_state* state = whisper_init_state(context);
    if (state) std::printf("logits: %a\ntranscribed: %d\n", listen(context, state), transcribe(context, state));
    // In this order on purpose: it is allowed.
    whisper_free(context);
    whisper_free_state(state);
    return 0;
  }
  scenario == "misuse" ? misuse(context) : serve(context, scenario == "leak");
  whisper_free(context);
}
