// whisper.cpp's contexts, which hold a model, and its states, which hold what one transcription needs.
#pragma once

#include "engines/ggml/descriptor.hpp"
#include "engines/whisper/calls.hpp"

// clang-format off
#define TENURE_WHISPER_ENTRIES(ENTRY) \
  ENTRY(whisper_init_from_file_with_params, load_file, 2) \
  ENTRY(whisper_init_from_file_with_params_no_state, load_file, 2) \
  ENTRY(whisper_init_from_buffer_with_params, load_buffer, 3) \
  ENTRY(whisper_init_from_buffer_with_params_no_state, load_buffer, 3) \
  ENTRY(whisper_init_with_params, load_stream, 2) \
  ENTRY(whisper_init_with_params_no_state, load_stream, 2) \
  ENTRY(whisper_init_from_file, load_file_with_defaults, 1) \
  ENTRY(whisper_init_from_file_no_state, load_file_with_defaults, 1) \
  ENTRY(whisper_init_from_buffer, load_buffer_with_defaults, 2) \
  ENTRY(whisper_init_from_buffer_no_state, load_buffer_with_defaults, 2) \
  ENTRY(whisper_init, load_stream_with_defaults, 1) \
  ENTRY(whisper_init_no_state, load_stream_with_defaults, 1) \
  ENTRY(whisper_free, free_context, 1) \
  ENTRY(whisper_init_state, make_state, 1) \
  ENTRY(whisper_free_state, free_state, 1) \
  ENTRY(whisper_vad_free, free_uncounted<kDetector>, 1) \
  ENTRY(whisper_vad_free_segments, free_uncounted<kSegments>, 1) \
  ENTRY(whisper_full, transcribe, 4) \
  ENTRY(whisper_full_parallel, transcribe_in_parallel, 5) \
  ENTRY(whisper_full_with_state, transcribe_with_state, 5) \
  ENTRY(whisper_pcm_to_mel, step, 6) \
  ENTRY(whisper_set_mel, step, 6) \
  ENTRY(whisper_encode, step, 6) \
  ENTRY(whisper_decode, step, 6) \
  ENTRY(whisper_lang_auto_detect, step, 6) \
  ENTRY(whisper_pcm_to_mel_with_state, step_with_state, 6) \
  ENTRY(whisper_set_mel_with_state, step_with_state, 6) \
  ENTRY(whisper_encode_with_state, step_with_state, 6) \
  ENTRY(whisper_decode_with_state, step_with_state, 6) \
  ENTRY(whisper_lang_auto_detect_with_state, step_with_state, 6)
// clang-format on

namespace tenure::engines::whisper {

inline constexpr const char* kName = "whisper.cpp";

inline constexpr Type kContext{"whisper_context", kName, Level::kObject, ggml::kName};
inline constexpr Type kState{"whisper_state", kName, Level::kObject, ggml::kName};
inline constexpr Type kPoolBlocks{"whisper_buffers", kName, Level::kPoolBlocks, ggml::kName};
inline constexpr const Type* kTypes[] = {&kContext, &kState, &kPoolBlocks};
// These are guarded, but not counted.
inline constexpr Type kDetector{"whisper_vad_context", kName};
inline constexpr Type kSegments{"whisper_vad_segments", kName};

inline constexpr Mark kModules[] = {{Text::kModule, "libwhisper.so*"}};
inline constexpr Mark kBindings[] = {
    {Text::kCSharpFunction, "Whisper.net.*"},
    {Text::kJavaFunction, "io.github.ggerganov.whispercpp.*"},
    {Text::kPythonFile, "*-packages/pywhispercpp/*"},
};

inline constexpr Advice kAdvice[] = {
    {record::kLeak, &kState, std::nullopt,
     "Call whisper_free_state on each state, or keep one for each thread and use it again. Each has its own KV caches "
     "and compute buffers, and whisper_free does not free it."},
    {record::kLeak, &kContext, std::nullopt,
     "Load the model once and share it, with a state from whisper_init_state for each thread. Call whisper_free on a "
     "context that you replace."},
};

inline constexpr Descriptor kDescriptor{.name = kName,
                                        .types = kTypes,
                                        .modules = kModules,
                                        .bindings = kBindings,
                                        .advice = kAdvice,
                                        .guarded_calls = {"whisper_", kListedCalls}};

}  // namespace tenure::engines::whisper
