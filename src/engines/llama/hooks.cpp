#include "engines/ggml/hooks.hpp"

#include <cstring>

#include "base/modules.hpp"
#include "base/text.hpp"
#include "engines/ggml/models.hpp"
#include "engines/hooking.hpp"
#include "engines/llama/abi.hpp"
#include "engines/llama/descriptor.hpp"
#include "engines/llama/remedies.hpp"
#include "hook/meter.hpp"
#include "hook/symbols.hpp"

namespace tenure::engines::llama {
namespace {

constexpr int32_t kInvalidInput = -1;

// `getter` gives a part that has a handle of its own. `neighbour` is any function of the same build.
void guard_with_part(void* object, const char* getter, void* neighbour) {
  if (!hook::guarding()) return;
  void* get = hook::find_original(getter, neighbour);
  if (get && module_name_at(get) == module_name_at(neighbour))
    hook::guard_part(object, reinterpret_cast<void* (*)(void*)>(get)(object));
  hook::guard_linked_calls(kDescriptor.guarded_calls);
}

// For a call that failed. What it had taken is free again.
template <class Size>
void report_shortage(const ggml::Call& call, const Type& type, const char* path, Size size) {
  if (!call.shortage()) return;
  observe([&] {
    const ggml::Shortage& shortage = *call.shortage();
    const std::optional<ggml::Room> room = ggml::room_for(shortage);
    const std::string remedy = room ? remedy_for(shortage, room->free_bytes, size()) : "";
    ggml::report(shortage, type, file_name(path ? path : ""), room, remedy);
  });
}

// A model that is not all on the host is measured by its buffers, since a tensor may lie in two places.
uint64_t bytes_on_host(const void* model, const ggml::Call& call, ggml::Library library) {
  ggml::Sizes sizes = ggml::sizes_of(&call);
  sizes.merge(ggml::sizes_of(model));
  if (std::ranges::any_of(sizes, [](const auto& size) { return size.first.first != "host"; }))
    return sizes[{"host", ggml::Role::kWeights}];
  const auto size_of = library.find<uint64_t(const void*)>("llama_model_size");
  if (!size_of) notice("This llama.cpp has no llama_model_size, so its models are counted but their bytes are not.");
  return size_of ? size_of(model) : 0;
}

template <class Loader, class... Arguments>
void* load(const char* path, Loader* original, const Arguments&... arguments) {
  const ggml::Call call(kPoolBlocks, {.of_tensors = ggml::Role::kWeights, .reports_shortage = true});
  const hook::MappingsIncluded in_model_size;
  void* model = original(arguments...);
  if (!model) {
    report_shortage(call, kModel, path, [] { return ContextSize(); });
    return nullptr;
  }
  observe([&] {
    const uint64_t bytes = bytes_on_host(model, call, {reinterpret_cast<const void*>(original)});
    ggml::model_made(model, {&kModel, here(), bytes}, &call, path);
  });
  guard_with_part(model, "llama_model_get_vocab", reinterpret_cast<void*>(original));
  return model;
}

void* load_file(void* (*original)(const char*, ByValue), const char* path, const ByValue& parameters) {
  return load(path, original, path, parameters);
}

void* load_splits(void* (*original)(const char**, size_t, ByValue), const char** paths, size_t count,
                  const ByValue& parameters) {
  return load(paths && count ? paths[0] : nullptr, original, paths, count, parameters);
}

void* load_open_file(void* (*original)(void*, ByValue), void* file, const ByValue& parameters) {
  return load(nullptr, original, file, parameters);
}

void* load_from_user(void* (*original)(void*, void*, void*, ByValue), void* metadata, void* fill, void* state,
                     const ByValue& parameters) {
  return load(nullptr, original, metadata, fill, state, parameters);
}

void free_model(void (*original)(void*), void* model) {
  release_once(kModel, model, [=] {
    ggml::forget(model);
    original(model);
    trim_malloc();
  });
}

ContextSize size_asked_for(const ByValue& parameters, const void* model, ggml::Library library) {
  ContextCounts counts{};
  std::memcpy(&counts, &parameters, sizeof counts);
  const uint32_t tokens = counts.tokens ? counts.tokens : library.ask<uint32_t>("llama_model_n_ctx_train", model);
  return {tokens, std::min({tokens, counts.batch, counts.micro_batch ? counts.micro_batch : counts.batch})};
}

// A context uses its model for as long as it lives.
void* make_context(void* (*original)(void*, ByValue), void* model, const ByValue& parameters) {
  Uses uses;
  uses.add_parent(model);
  if (uses.refused()) return nullptr;
  const ggml::Call call(kPoolBlocks, {.reports_shortage = true});
  void* context = original(model, parameters);
  if (!context) {
    report_shortage(call, kContext, nullptr,
                    [&] { return size_asked_for(parameters, model, {reinterpret_cast<const void*>(original)}); });
    return nullptr;
  }
  observe([&] { ggml::context_made(context, {&kContext, here(), call.kept_bytes()}, &call, model); });
  hook::guard_parent(context, model);
  guard_with_part(context, "llama_get_memory", reinterpret_cast<void*>(original));
  return context;
}

void free_context(void (*original)(void*), void* context) {
  release_once(kContext, context, [=] {
    ggml::forget(context);
    original(context);
  });
}

// A batch that needs more than was reserved makes the context's buffers larger.
template <class Function, class... Arguments>
int32_t run(const Uses& uses, Function* original, void* context, const Arguments&... arguments) {
  if (uses.refused()) return kInvalidInput;
  const ggml::Call call(kPoolBlocks, {.owner = context, .reports_shortage = true});
  const int32_t result = original(context, arguments...);
  if (call.change() && !call.is_nested()) observe([&] { ggml::resized_on_host(context, call.change()); });
  if (result == 0) return result;
  report_shortage(call, kContext, nullptr, [&] {
    const ggml::Library library{reinterpret_cast<const void*>(original)};
    return ContextSize{.micro_batch = library.ask<uint32_t>("llama_n_ubatch", context)};
  });
  return result;
}

int32_t compute(int32_t (*original)(void*, ByValue), void* context, const ByValue& batch) {
  Uses uses;
  uses.add(context);
  return run(uses, original, context, batch);
}

int32_t process(int32_t (*original)(void*, int, void*), void* context, int kind, void* batch) {
  Uses uses;
  uses.add(context);
  uses.add(batch);
  return run(uses, original, context, kind, batch);
}

// Every kind of sampler is made through this one call, and a chain frees its members through the next.
void* make_sampler(void* (*original)(void*, void*), void* interface, void* state) {
  void* sampler = original(interface, state);
  if (sampler) observe([&] { made(sampler, {&kSampler, here()}); });
  hook::guard_linked_calls(kDescriptor.guarded_calls);
  return sampler;
}

void free_sampler(void (*original)(void*), void* sampler) {
  release_once(kSampler, sampler, [=] { original(sampler); });
}

cpu::Returned make_batch(cpu::Returned (*original)(int32_t, int32_t, int32_t), int32_t tokens, int32_t width,
                         int32_t sequences) {
  const hook::Unsampled counted_exactly;
  cpu::Returned batch = original(tokens, width, sequences);
  // Per token: its id or embedding, position, number of sequences, their list and its pointer, and an output flag.
  const int64_t each = 4 * int64_t{width ? width : 1} + 4 + 4 + 4 * int64_t{sequences} + 8 + 1;
  const auto bytes = static_cast<uint64_t>(std::max<int64_t>(tokens * each + 8, 0));
  if (void* name = batch.words[kBatchPositionsWord]) observe([&] { made(name, {&kBatch, here(), bytes}); });
  return batch;
}

// No call holds a use of a batch, so its release is never put off, and the struct need not be copied.
void free_batch(void (*original)(ByValue), const ByValue& batch) {
  release_once(kBatch, batch.words[kBatchPositionsWord], [original, &batch] { original(batch); });
}

template <const Type& kType>
void free_uncounted(void (*original)(void*), void* object) {
  hook::guard_linked_calls(kDescriptor.guarded_calls);
  release_once(kType, object, [=] { original(object); });
}

}  // namespace

TENURE_DEFINE_ENTRIES(TENURE_LLAMA_ENTRIES, 0)

}  // namespace tenure::engines::llama
