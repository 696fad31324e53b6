// The functions for which the guard's rule is not enough: they take another object, or zero would read as success.
#pragma once

#include "hook/signature.hpp"

namespace tenure::engines::llama {

inline constexpr hook::Signature kFailsWithMinusOne{.failure = hook::fail_with<-1>};

// llama_perf_context_data, without the count that older builds lack.
inline constexpr uint8_t kLeastTimingsBytes = 40;

inline constexpr hook::CallFamily::Listed kListedCalls[] = {
    {"sampler_sample", {hook::kArguments<0, 1>, hook::fail_with<-1>}},
    {"sampler_chain_add", {hook::kArguments<0, 1>}},
    {"set_sampler", {hook::kArguments<0, 2>}},
    {"opt_init", {hook::kArguments<0, 1>}},
    {"perf_context", {.result_bytes = kLeastTimingsBytes}},
    {"set_adapters_lora", {.failure = hook::fail_with<-1>, .lists = {{{.objects = 1, .length = 2}}}}},
    {"set_adapter_cvec", kFailsWithMinusOne},
    {"get_sampled_token_ith", kFailsWithMinusOne},
    {"model_decoder_start_token", kFailsWithMinusOne},
    {"model_desc", kFailsWithMinusOne},
    {"model_meta_val_str", kFailsWithMinusOne},
    {"model_meta_key_by_index", kFailsWithMinusOne},
    {"model_meta_val_str_by_index", kFailsWithMinusOne},
    {"adapter_meta_val_str", kFailsWithMinusOne},
    {"adapter_meta_key_by_index", kFailsWithMinusOne},
    {"adapter_meta_val_str_by_index", kFailsWithMinusOne},
    {"memory_seq_pos_min", kFailsWithMinusOne},
    {"memory_seq_pos_max", kFailsWithMinusOne},
    {"batch_ext_add", kFailsWithMinusOne},
    {"batch_ext_add_token", kFailsWithMinusOne},
    {"batch_ext_add_embd", kFailsWithMinusOne},
};

}  // namespace tenure::engines::llama
