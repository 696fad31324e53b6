// What stands in for each watched call. A hook gets the engine and its own slot, then the caller's arguments.
#pragma once

#include <sys/stat.h>

#include <cstring>
#include <tuple>

#include "base/text.hpp"
#include "engines/onnxruntime/arenas.hpp"
#include "engines/onnxruntime/session_meter.hpp"
#include "engines/onnxruntime/values.hpp"
#include "hook/model_identity.hpp"

namespace tenure::engines::onnxruntime::hooks {

Status run(Api& api, OrtSession* session, const OrtRunOptions* options, Names input_names, Values inputs,
           size_t input_count, Names output_names, size_t output_count, OrtValue** outputs);

Status run_async(Api& api, OrtSession* session, const OrtRunOptions* options, Names input_names, Values inputs,
                 size_t input_count, Names output_names, size_t output_count, OrtValue** outputs, RunCallback callback,
                 void* context);

// Makes the call, and if it succeeds has `note` look at its arguments.
template <class Note>
constexpr auto after(Note) {
  return [](Api& api, auto slot, auto... arguments) {
    Status status = api[slot](arguments...);
    if (!status) observe([&] { Note{}(api, arguments...); });
    return status;
  };
}

template <class Argument>
void add_use(Uses& uses, Argument argument) {
  using Object = std::remove_const_t<std::remove_pointer_t<Argument>>;
  if constexpr (std::is_same_v<Object, OrtValue> || std::is_same_v<Object, OrtSession> ||
                std::is_same_v<Object, OrtIoBinding> || std::is_same_v<Object, OrtRunOptions> ||
                std::is_same_v<Object, OrtSessionOptions>) {
    uses.add(argument);
  }
}

inline Status refuse_released(Api& api) {
  return api[kCreateStatus](kInvalidArgument, "tenure's guard: this call uses an object that was already released");
}

// Keeps the objects among a call's arguments alive while `hook` runs.
template <class Hook>
Status with_uses(Api& api, auto slot, auto... arguments) {
  Uses uses;
  (add_use(uses, arguments), ...);
  return uses.refused() ? refuse_released(api) : Hook{}(api, slot, arguments...);
}

// For a call that changes how large its first argument is. `size` measures the part that can change.
template <class Size>
constexpr auto resizing(Size) {
  return [](Api& api, auto slot, OrtValue* value, auto... arguments) {
    uint64_t before = 0;
    if (value) observe([&] { before = Size{}(api, value, arguments...); });
    Status status = api[slot](value, arguments...);
    if (!status)
      observe([&] { hook::resized(value, static_cast<int64_t>(Size{}(api, value, arguments...) - before)); });
    return status;
  };
}

// What a call made, which it returns through its last argument.
auto* result_of(auto... arguments) { return *std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)); }

inline const Type& type_of(const OrtSessionOptions*) { return kSessionOptionsType; }
inline const Type& type_of(const OrtRunOptions*) { return kRunOptionsType; }
inline const Type& type_of(const OrtIoBinding*) { return kBindingType; }

// What stands for a session before it is made, or where malloc cannot be measured.
inline uint64_t model_bytes(const OrtEnv*, const char* path, auto...) {
  struct stat status{};
  return stat(path, &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}
inline uint64_t model_bytes(const OrtEnv*, const void*, size_t length, auto...) { return length; }
inline uint64_t model_bytes(const OrtEnv*, const OrtModel*, const OrtSessionOptions*, OrtSession**) { return 0; }

inline void identify(Object& session, const OrtEnv*, const char* path, auto...) {
  session.model = hook::identity_of_file(path);
  session.name = file_name(path);
}
inline void identify(Object& session, const OrtEnv*, const void* model, size_t length, auto...) {
  session.model = hook::identity_of_bytes(reinterpret_cast<uintptr_t>(model), length);
}
inline void identify(Object&, const OrtEnv*, const OrtModel*, const OrtSessionOptions*, OrtSession**) {}

// An unfinished session has no allocators yet, and asking for one would crash.
template <bool kFinished>
Status make_session(Api& api, auto slot, auto... arguments) {
  Status status = nullptr;
  const int64_t growth = growth_during([&] { status = api[slot](arguments...); });
  if (status) return status;
  observe([&] {
    const StackId stack = here();
    const uint64_t bytes = growth > 0 ? static_cast<uint64_t>(growth) : model_bytes(arguments...);
    Object session{&kSessionType, stack, bytes, "host", record::Accuracy::kDeclared};
    identify(session, arguments...);
    made(result_of(arguments...), session);
    if (kFinished) watch_arenas(api, result_of(arguments...), stack);
  });
  return status;
}

inline constexpr auto kMakesSession = [](Api& api, auto... rest) { return make_session<true>(api, rest...); };
inline constexpr auto kMakesUnfinishedSession = [](Api& api, auto... rest) {
  return make_session<false>(api, rest...);
};

inline constexpr auto kMakesHandle = after([](Api&, auto... arguments) {
  const auto* handle = result_of(arguments...);
  made(handle, {&type_of(handle), here()});
});

template <bool kBorrowed>
inline constexpr auto kMakesValue = after([](Api& api, auto... arguments) {
  const OrtValue* value = result_of(arguments...);
  if (!value) return;
  Object object = measure(api, value, here());
  object.borrowed = kBorrowed;
  made(value, object);
});

inline constexpr auto kMakesContainer = after([](Api& api, Values parts, size_t count, int, OrtValue** result) {
  made(*result, measure_parts(api, parts, count, here()));
});

inline constexpr auto kMakesBoundOutputs =
    after([](Api& api, const OrtIoBinding*, OrtAllocator*, OrtValue*** values, size_t* count) {
      const StackId stack = here();
      for (size_t at = 0; at < *count; ++at) bound_output_made(api, (*values)[at], stack);
    });

inline constexpr auto kBindsOutput =
    after([](Api& api, OrtIoBinding*, const char*, const OrtValue* value) { output_bound(api, value); });

inline constexpr auto kBindsToDevice = after([](Api& api, OrtIoBinding*, const char*, const OrtMemoryInfo* memory) {
  if (space_of(api, memory) != "host") api.binds_to_devices = true;
});

inline constexpr auto kFillsValue =
    resizing([](Api& api, OrtValue* value, auto...) { return measure(api, value, StackId::kUnknown).bytes; });

template <size_t kIndexArgument>
inline constexpr auto kFillsString = resizing([](Api& api, OrtValue* value, auto... arguments) {
  size_t length = 0;
  api.ask(kGetStringTensorElementLength, value, std::get<kIndexArgument>(std::tuple(arguments...)), &length);
  return length;
});

inline constexpr auto kTakesValue = after([](Api&, OrtGraph*, const char*, OrtValue* value, bool) {
  stop_sharing(value);
  releasing(value);
});

inline constexpr auto kReleasesHandle = [](Api& api, auto slot, auto* handle) {
  release_once(type_of(handle), handle, [release = api[slot], handle] { release(handle); });
};

inline constexpr auto kReleasesValue = [](Api& api, auto slot, OrtValue* value) {
  release_once(kValueType, value, [release = api[slot], value] {
    stop_sharing(value);
    release(value);
  });
};

inline constexpr auto kReleasesSession = [](Api& api, auto slot, OrtSession* session) {
  release_once(kSessionType, session, [release = api[slot], session] {
    forget_arenas(session);
    release(session);
    trim_malloc();
  });
};

inline constexpr auto kRuns = [](Api& api, auto, auto... arguments) { return run(api, arguments...); };
inline constexpr auto kRunsAsync = [](Api& api, auto, auto... arguments) { return run_async(api, arguments...); };

}  // namespace tenure::engines::onnxruntime::hooks
