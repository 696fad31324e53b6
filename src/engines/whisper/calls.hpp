// The functions for which the guard's rule is not enough: they take another object, or zero would read as success.
#pragma once

#include "hook/signature.hpp"

namespace tenure::engines::whisper {

// whisper_token_data, without the time that older builds lack.
inline constexpr uint8_t kLeastTokenBytes = 48;

inline constexpr hook::CallFamily::Listed kListedCalls[] = {
    {"full_get_token_text_from_state", {hook::kArguments<0, 1>}},
    {"full_get_token_data", {.result_bytes = kLeastTokenBytes}},
    {"full_get_token_data_from_state", {.result_bytes = kLeastTokenBytes}},
    {"full_lang_id", {.failure = hook::fail_with<-1>}},
    {"full_lang_id_from_state", {.failure = hook::fail_with<-1>}},
    {"ctx_init_openvino_encoder", {.failure = hook::fail_with<1>}},
    {"ctx_init_openvino_encoder_with_state", {hook::kArguments<0, 1>, hook::fail_with<1>}},
};

}  // namespace tenure::engines::whisper
