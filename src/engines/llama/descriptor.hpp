// llama.cpp's models, contexts, samplers and batches.
#pragma once

#include "engines/ggml/descriptor.hpp"
#include "engines/llama/calls.hpp"

// An old name may call the new one, or have it inlined. Entering an address twice does no harm.
// clang-format off
#define TENURE_LLAMA_ENTRIES(ENTRY) \
  ENTRY(llama_model_load_from_file, load_file, 2) \
  ENTRY(llama_load_model_from_file, load_file, 2) \
  ENTRY(llama_model_load_from_file_ptr, load_open_file, 2) \
  ENTRY(llama_model_load_from_splits, load_splits, 3) \
  ENTRY(llama_model_init_from_user, load_from_user, 4) \
  ENTRY(llama_model_free, free_model, 1) \
  ENTRY(llama_free_model, free_model, 1) \
  ENTRY(llama_init_from_model, make_context, 2) \
  ENTRY(llama_new_context_with_model, make_context, 2) \
  ENTRY(llama_free, free_context, 1) \
  ENTRY(llama_decode, compute, 2) \
  ENTRY(llama_encode, compute, 2) \
  ENTRY(llama_process, process, 3) \
  ENTRY(llama_sampler_init, make_sampler, 2) \
  ENTRY(llama_sampler_free, free_sampler, 1) \
  ENTRY(llama_batch_init, make_batch, 3) \
  ENTRY(llama_batch_free, free_batch, 1) \
  ENTRY(llama_batch_ext_free, free_uncounted<kExtendedBatch>, 1) \
  ENTRY(llama_adapter_lora_free, free_uncounted<kAdapter>, 1)
// clang-format on

namespace tenure::engines::llama {

inline constexpr const char* kName = "llama.cpp";

inline constexpr Type kModel{"llama_model", kName, Level::kObject, ggml::kName};
inline constexpr Type kContext{"llama_context", kName, Level::kObject, ggml::kName};
inline constexpr Type kSampler{"llama_sampler", kName, Level::kObject, ggml::kName};
inline constexpr Type kBatch{"llama_batch", kName, Level::kObject, ggml::kName};
inline constexpr Type kPoolBlocks{"llama_buffers", kName, Level::kPoolBlocks, ggml::kName};
inline constexpr const Type* kTypes[] = {&kModel, &kContext, &kSampler, &kBatch, &kPoolBlocks};
// These are guarded, but not counted.
inline constexpr Type kExtendedBatch{"llama_batch_ext", kName};
inline constexpr Type kAdapter{"llama_adapter_lora", kName};

inline constexpr Mark kModules[] = {{Text::kModule, "libllama.so*"}, {Text::kModule, "libllama-*"}};
inline constexpr Mark kBindings[] = {{Text::kCSharpFunction, "LLama.*"}, {Text::kPythonFile, "*-packages/llama_cpp/*"}};

inline constexpr std::string_view kShortageAdvice =
    "Use a smaller setting, or first free what holds the rest. `tenure plan MODEL --ctx N --device gpu=SIZE` works out "
    "layers, cache and compute buffers together.";

inline constexpr Advice kAdvice[] = {
    {record::kLeak, &kContext, Language::kCSharp,
     "Dispose each context, best with `using`, or call llama_free. Each has its own KV cache, and LLamaSharp keeps the "
     "model loaded until its last context is disposed."},
    {record::kLeak, &kContext, Language::kPython,
     "Each Llama object has a context, with its own KV cache. Call close() on one that you replace or no longer need, "
     "and drop the references to it."},
    {record::kLeak, &kModel, Language::kPython,
     "Load the model once and share it. Call close() on a Llama that you replace, and drop the references to it."},
    {record::kLeak, nullptr, Language::kPython,
     "Call close() on the Llama object that this line makes, and drop the references to it."},
    {record::kLeak, &kModel, Language::kCSharp,
     "Load the weights once and share them. To unload them, dispose their contexts and then the weights; with your own "
     "binding, call llama_free and then llama_model_free."},
    {record::kLeak, &kContext, std::nullopt,
     "Call llama_free on each context, or keep one and empty it with llama_memory_clear. Each has its own KV cache."},
    {record::kLeak, &kModel, std::nullopt,
     "Load the model once and share it. To unload it, free its contexts and then call llama_model_free."},
    {record::kLeak, &kSampler, std::nullopt,
     "Call llama_sampler_free on each chain, and on each sampler that is in no chain."},
    {record::kLeak, &kBatch, std::nullopt,
     "Call llama_batch_free for each llama_batch_init, or keep one batch and fill it again."},
    {record::kOutOfMemory, &kModel, std::nullopt, kShortageAdvice},
    {record::kOutOfMemory, &kContext, std::nullopt, kShortageAdvice},
    {record::kReleaseInUse, nullptr, std::nullopt,
     "Release the object only when every call that uses it has returned: wait for those calls, or count its users. "
     "Free a llama.cpp model after its contexts."},
};

inline constexpr KnownCache kKnownCaches[] = {
    {"server_prompt_cache::*",
     "This is no leak: llama-server keeps the state of earlier prompts, by default up to 8 GiB. Set --cache-ram to the "
     "MiB that you can spare, or to 0 for none."}};

inline constexpr Descriptor kDescriptor{.name = kName,
                                        .types = kTypes,
                                        .modules = kModules,
                                        .bindings = kBindings,
                                        .advice = kAdvice,
                                        .guarded_calls = {"llama_", kListedCalls},
                                        .known_caches = kKnownCaches};

}  // namespace tenure::engines::llama
