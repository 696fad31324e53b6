// llama.cpp's models, contexts, samplers and batches.
#include <utility>

#include "base/text.hpp"
#include "engines/entries.hpp"
#include "engines/guard.hpp"
#include "engines/interposer.hpp"
#include "engines/llama/abi.hpp"
#include "engines/llama/models.hpp"
#include "engines/pooling.hpp"

namespace tenure::engines::llama {
namespace {

// What ggml has allocated on this thread, less what it has freed. The change across a call is what that call keeps.
[[gnu::tls_model("initial-exec")]] constinit thread_local int64_t ggml_bytes = 0;

// The export passes its return address as a second argument, which the engine's function does not have.
void* allocate(void* (*hooked)(size_t, const void*), size_t bytes, const void* caller) {
  const auto original = reinterpret_cast<void* (*)(size_t)>(reinterpret_cast<void (*)()>(hooked));
  void* block = adapters() ? adapters()->allocate_for_llama(original, bytes, caller) : original(bytes);
  if (block) ggml_bytes += static_cast<int64_t>(bytes);
  return block;
}

void release(void (*original)(void*, size_t), void* block, size_t bytes) {
  if (block) ggml_bytes -= static_cast<int64_t>(bytes);
  adapters() ? adapters()->free_for_llama(original, block, bytes) : original(block, bytes);
}

void model_made(const void* model, const void* loader, const char* path) {
  if (!model) return;
  observe([&] {
    Object object{"llama_model", here()};
    if (void* size_of = find_original("llama_model_size", loader)) {
      object.bytes = reinterpret_cast<uint64_t (*)(const void*)>(size_of)(model);
    } else {
      notice("This llama.cpp has no llama_model_size, so its models are counted but their bytes are not.");
    }
    made(model, object);
    source<Models>().add_model(model, object, std::string(file_name(path ? path : "")));
  });
}

void* load_file(void* (*original)(const char*, ByValue), const char* path, ByValue parameters) {
  void* model = original(path, parameters);
  model_made(model, reinterpret_cast<void*>(original), path);
  return model;
}

void* load_splits(void* (*original)(const char**, size_t, ByValue), const char** paths, size_t count,
                  ByValue parameters) {
  void* model = original(paths, count, parameters);
  model_made(model, reinterpret_cast<void*>(original), model ? paths[0] : nullptr);
  return model;
}

template <class... Sources>
void* load(void* (*original)(Sources..., ByValue), Sources... sources, ByValue parameters) {
  void* model = original(sources..., parameters);
  model_made(model, reinterpret_cast<void*>(original), nullptr);
  return model;
}
constexpr auto* kLoadOpenFile = static_cast<void* (*)(void* (*)(void*, ByValue), void*, ByValue)>(load<void*>);
constexpr auto* kLoadFromUser =
    static_cast<void* (*)(void* (*)(void*, void*, void*, ByValue), void*, void*, void*, ByValue)>(
        load<void*, void*, void*>);

// A context uses its model for as long as it lives.
void* make_context(void* (*original)(void*, ByValue), void* model, ByValue parameters) {
  if (!begin_use(model)) return nullptr;
  const int64_t before = ggml_bytes;
  void* context = original(model, parameters);
  const bool is_new = context && source<Models>().add_context(context, model);
  if (!is_new) end_use(model);
  if (!context) return nullptr;
  observe([&] {
    const Object object{"llama_context", here(), static_cast<uint64_t>(std::max<int64_t>(ggml_bytes - before, 0))};
    made(context, object);
    source<Models>().describe(context, object);
  });
  return context;
}

void free_model(void (*original)(void*), void* model) {
  release_once("llama_model", model, [=] {
    source<Models>().remove(model);
    original(model);
    trim_malloc();
  });
}

void free_context(void (*original)(void*), void* context) {
  release_once("llama_context", context, [=] {
    const void* model = source<Models>().remove(context);
    original(context);
    if (model) end_use(model);
  });
}

int32_t compute(int32_t (*original)(void*, ByValue), void* context, ByValue batch) {
  constexpr int32_t kInvalidInput = -1;
  Uses uses;
  uses.add(context);
  return uses.refused() ? kInvalidInput : original(context, batch);
}

// Every kind of sampler is made through this one call, and a chain frees its members through the next.
void* make_sampler(void* (*original)(void*, void*), void* interface, void* state) {
  void* sampler = original(interface, state);
  if (sampler) observe([&] { made(sampler, {"llama_sampler", here()}); });
  return sampler;
}

void free_sampler(void (*original)(void*), void* sampler) {
  release_once("llama_sampler", sampler, [=] { original(sampler); });
}

// A struct is returned through a hidden first argument.
void** make_batch(void** (*original)(void**, int32_t, int32_t, int32_t), void** batch, int32_t tokens, int32_t width,
                  int32_t sequences) {
  const Unsampled counted_exactly;
  original(batch, tokens, width, sequences);
  // Per token: its id or embedding, position, number of sequences, their list and its pointer, and an output flag.
  const int64_t each = 4 * int64_t{width ? width : 1} + 4 + 4 + 4 * int64_t{sequences} + 8 + 1;
  const auto bytes = static_cast<uint64_t>(std::max<int64_t>(tokens * each + 8, 0));
  if (batch[kBatchPositionsWord]) observe([&] { made(batch[kBatchPositionsWord], {"llama_batch", here(), bytes}); });
  return batch;
}

void free_batch(void (*original)(ByValue), ByValue batch) {
  release_once("llama_batch", batch.words[kBatchPositionsWord], [=] { original(batch); });
}

}  // namespace

// An old name may call the new one, or have it inlined. Entering an address twice does no harm.
// clang-format off
#define TENURE_LLAMA_HOOKS(HOOK) \
  HOOK(ggml_aligned_malloc, allocate, void*, (size_t bytes), bytes, __builtin_return_address(0)) \
  HOOK(ggml_aligned_free, release, void, (void* block, size_t bytes), block, bytes) \
  HOOK(llama_model_load_from_file, load_file, void*, (const char* path, ByValue options), path, options) \
  HOOK(llama_load_model_from_file, load_file, void*, (const char* path, ByValue options), path, options) \
  HOOK(llama_model_load_from_file_ptr, kLoadOpenFile, void*, (void* file, ByValue options), file, options) \
  HOOK(llama_model_load_from_splits, load_splits, void*, (const char** paths, size_t count, ByValue options), \
       paths, count, options) \
  HOOK(llama_model_init_from_user, kLoadFromUser, void*, (void* metadata, void* fill, void* state, ByValue options), \
       metadata, fill, state, options) \
  HOOK(llama_model_free, free_model, void, (void* model), model) \
  HOOK(llama_free_model, free_model, void, (void* model), model) \
  HOOK(llama_init_from_model, make_context, void*, (void* model, ByValue options), model, options) \
  HOOK(llama_new_context_with_model, make_context, void*, (void* model, ByValue options), model, options) \
  HOOK(llama_free, free_context, void, (void* context), context) \
  HOOK(llama_decode, compute, int32_t, (void* context, ByValue batch), context, batch) \
  HOOK(llama_encode, compute, int32_t, (void* context, ByValue batch), context, batch) \
  HOOK(llama_sampler_init, make_sampler, void*, (void* interface, void* state), interface, state) \
  HOOK(llama_sampler_free, free_sampler, void, (void* sampler), sampler) \
  HOOK(llama_batch_init, make_batch, void**, (void** batch, int32_t tokens, int32_t width, int32_t sequences), \
       batch, tokens, width, sequences) \
  HOOK(llama_batch_free, free_batch, void, (ByValue batch), batch)
// clang-format on

TENURE_LLAMA_HOOKS(TENURE_EXPORT_HOOK)

std::span<const Entry> entries() {
  static constexpr Entry kEntries[] = {TENURE_LLAMA_HOOKS(TENURE_HOOK_ENTRY)};
  return kEntries;
}

}  // namespace tenure::engines::llama
