// whisper.cpp calls its own entry points, so only the outermost call counts. A context's own state is part of it.
#include "engines/ggml/hooks.hpp"

#include "engines/ggml/models.hpp"
#include "engines/hooking.hpp"
#include "engines/whisper/descriptor.hpp"
#include "hook/symbols.hpp"

namespace tenure::engines::whisper {
namespace {

// It uses the blocks for its weights and its graphs unchecked.
constexpr ggml::OnRefusal kOnRefusal = ggml::OnRefusal::kOwnMemory;
constexpr int kFailed = -1;

// `count` enters the new object. One that a budget refused memory is freed again, with `free_symbol`.
template <class Maker, class Count, class... Arguments>
void* make(const char* free_symbol, ggml::Role of_tensors, Count count, Maker* original,
           const Arguments&... arguments) {
  const ggml::Call call(kPoolBlocks, {of_tensors}, kOnRefusal);
  void* object = original(arguments...);
  if (!object) return nullptr;
  if (call.is_nested()) {
    observe([&] { hook::forget_release(object); });
    return object;
  }
  if (void* free = call.was_refused() ? hook::find_original(free_symbol, reinterpret_cast<void*>(original)) : nullptr) {
    reinterpret_cast<void (*)(void*)>(free)(object);
    return nullptr;
  }
  observe([&] { count(object, call); });
  hook::guard_linked_calls(kDescriptor.guarded_calls);
  return object;
}

template <class Loader, class... Arguments>
void* load(const char* path, Loader* original, const Arguments&... arguments) {
  const auto count = [&](void* context, const ggml::Call& call) {
    ggml::model_made(context, {&kContext, here(), call.kept_bytes()}, &call, path);
  };
  return make("whisper_free", ggml::Role::kWeights, count, original, arguments...);
}

void* load_file(void* (*original)(const char*, ByValue), const char* path, const ByValue& parameters) {
  return load(path, original, path, parameters);
}

void* load_buffer(void* (*original)(void*, size_t, ByValue), void* buffer, size_t bytes, const ByValue& parameters) {
  return load(nullptr, original, buffer, bytes, parameters);
}

void* load_stream(void* (*original)(void*, ByValue), void* loader, const ByValue& parameters) {
  return load(nullptr, original, loader, parameters);
}

void* load_file_with_defaults(void* (*original)(const char*), const char* path) { return load(path, original, path); }

void* load_buffer_with_defaults(void* (*original)(void*, size_t), void* buffer, size_t bytes) {
  return load(nullptr, original, buffer, bytes);
}

void* load_stream_with_defaults(void* (*original)(void*), void* loader) { return load(nullptr, original, loader); }

void free_context(void (*original)(void*), void* context) {
  release_once(kContext, context, [=] {
    ggml::forget(context);
    original(context);
    trim_malloc();
  });
}

// A state does not point at its model, and may outlive it.
void* make_state(void* (*original)(void*), void* context) {
  Uses uses;
  uses.add(context);
  const auto count = [&](void* state, const ggml::Call& call) {
    ggml::context_made(state, {&kState, here(), call.kept_bytes()}, &call, context);
  };
  return uses.refused() ? nullptr : make("whisper_free_state", ggml::Role::kCache, count, original, context);
}

void free_state(void (*original)(void*), void* state) {
  release_once(kState, state, [=] {
    ggml::forget(state);
    original(state);
  });
}

template <const Type& kType>
void free_uncounted(void (*original)(void*), void* object) {
  hook::guard_linked_calls(kDescriptor.guarded_calls);
  release_once(kType, object, [=] { original(object); });
}

// `state` is null for the context's own. A beam search makes its KV cache larger.
template <class Work>
int compute(void* context, void* state, Work work) {
  const ggml::Call call(kPoolBlocks, {.owner = ggml::Call::current_owner(state ? state : context)}, kOnRefusal);
  if (call.is_nested()) return work();
  Uses uses;
  uses.add(context);
  uses.add(state);
  if (uses.refused()) return kFailed;
  const int result = work();
  if (call.change()) observe([&] { ggml::resized_on_host(state ? state : context, call.change()); });
  return result;
}

int transcribe(int (*original)(void*, ByValue, const float*, int), void* context, const ByValue& parameters,
               const float* samples, int count) {
  return compute(context, nullptr, [&] { return original(context, parameters, samples, count); });
}

int transcribe_in_parallel(int (*original)(void*, ByValue, const float*, int, int), void* context,
                           const ByValue& parameters, const float* samples, int count, int processors) {
  return compute(context, nullptr, [&] { return original(context, parameters, samples, count, processors); });
}

int transcribe_with_state(int (*original)(void*, void*, ByValue, const float*, int), void* context, void* state,
                          const ByValue& parameters, const float* samples, int count) {
  return compute(context, state, [&] { return original(context, state, parameters, samples, count); });
}

// Each step takes at most six pointers and integers, which travel in registers. Those that it lacks pass unread.
using Step = int (*)(void*, void*, void*, void*, void*, void*);

int step(Step original, void* context, void* second, void* third, void* fourth, void* fifth, void* sixth) {
  return compute(context, nullptr, [&] { return original(context, second, third, fourth, fifth, sixth); });
}

int step_with_state(Step original, void* context, void* state, void* third, void* fourth, void* fifth, void* sixth) {
  return compute(context, state, [&] { return original(context, state, third, fourth, fifth, sixth); });
}

}  // namespace

TENURE_DEFINE_ENTRIES(TENURE_WHISPER_ENTRIES, kFailed)

}  // namespace tenure::engines::whisper
