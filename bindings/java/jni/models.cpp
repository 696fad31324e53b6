// models.h. A model's callbacks go to a tenure.ModelRecipe, and a model is known by a number.
#include "tenure/models.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "entered.hpp"

namespace tenure::java {
namespace {

constexpr size_t kMostInOneLease = 64;
// After the questions of a check.
enum Task : jint { kLoad = 4, kUnload = 5 };

constinit jmethodID perform = nullptr;
constinit jmethodID run = nullptr;
constinit jmethodID referent = nullptr;

// The recipe's answer and its second number, or nothing if it could not give them.
std::optional<std::array<jlong, 2>> ask(void* recipe, jint task, void* model, char* text = nullptr, size_t size = 1) {
  const Entered java;
  if (!java || java->PushLocalFrame(4) != JNI_OK) return std::nullopt;
  jbyteArray words = java->NewByteArray(static_cast<jsize>(size - 1));
  jlongArray numbers = words ? java->NewLongArray(2) : nullptr;
  if (numbers)
    java->CallVoidMethod(static_cast<jobject>(recipe), perform, task, reinterpret_cast<jlong>(model), numbers, words);
  std::optional<std::array<jlong, 2>> answer;
  if (!java->ExceptionCheck()) {
    java->GetLongArrayRegion(numbers, 0, 2, answer.emplace().data());
    if (text) java->GetByteArrayRegion(words, 0, static_cast<jsize>(size - 1), reinterpret_cast<jbyte*>(text));
  }
  java->PopLocalFrame(nullptr);
  return answer;
}

int load(void* recipe, tenure_load* result) {
  const auto answer = ask(recipe, kLoad, nullptr, result->error, sizeof result->error);
  if (!answer) {
    std::strncpy(result->error, "the JVM cannot be entered: it is ending, out of memory, or this is a forked child",
                 sizeof result->error);
    return 1;
  }
  result->object = reinterpret_cast<void*>((*answer)[0]);
  result->managed_bytes = static_cast<uint64_t>((*answer)[1]);
  return !result->object;
}

int unload(void* model, void* recipe) {
  const auto answer = ask(recipe, kUnload, model);
  return answer ? static_cast<int>((*answer)[0]) : 1;
}

uint32_t check_model(void* model, void* recipe, uint32_t question, char* holder, size_t size) {
  const auto answer = ask(recipe, static_cast<jint>(question), model, holder, size);
  return answer ? static_cast<uint32_t>((*answer)[0]) : uint32_t{TENURE_MODEL_GONE};
}

void forget(void* recipe) {
  if (const Entered java; java) java->DeleteGlobalRef(static_cast<jobject>(recipe));
}

void notify(void* runnable) {
  if (const Entered java; java) {
    java->CallVoidMethod(static_cast<jobject>(runnable), run);
    java->DeleteGlobalRef(static_cast<jobject>(runnable));
  }
}

void give(JNIEnv* env, void* const* objects, jint count, jlongArray numbers) {
  std::array<jlong, kMostInOneLease> copy;
  std::transform(objects, objects + count, copy.begin(), [](void* object) { return reinterpret_cast<jlong>(object); });
  env->SetLongArrayRegion(numbers, 0, count, copy.data());
}

// Each name ends in a zero. `numbers` stays as it is while the lease is pending.
tenure_model_lease request(JNIEnv* env, tenure_models models, const Text& names, jint count, uint32_t timeout_ms,
                           tenure_site site, jobject runnable, jlongArray numbers) {
  std::array<const char*, kMostInOneLease> starts;
  std::array<void*, kMostInOneLease> objects;
  const char* next = names;
  for (jint at = 0; at < std::min<jint>(count, kMostInOneLease); ++at, next += std::strlen(next) + 1) starts[at] = next;
  jobject kept = runnable ? checked(env->NewGlobalRef(runnable)) : nullptr;
  tenure_model_lease lease = 0;
  const tenure_status status = tenure_models_request(models, starts.data(), static_cast<size_t>(count), timeout_ms,
                                                     site, kept ? notify : nullptr, kept, &lease, objects.data());
  if (kept && status != TENURE_PENDING) env->DeleteGlobalRef(kept);
  if (check(status) == TENURE_OK) give(env, objects.data(), count, numbers);
  return lease;
}

jbyteArray name_holder(JNIEnv* env, jobject reference) {
  jobject object = env->CallObjectMethod(reference, referent);
  if (env->ExceptionCheck()) throw Pending{};
  if (!object) return to_java(env, "");
  jweak weak = checked(env->NewWeakGlobalRef(object));
  env->DeleteLocalRef(object);
  std::array<char, 1024> text{};
  const tenure_status status = tenure_name_holder(TENURE_JAVA, runtime.vm, weak, text.data(), text.size());
  env->DeleteWeakGlobalRef(weak);
  check(status);
  return to_java(env, text.data());
}

}  // namespace

void add_models(Methods& methods) {
  JNIEnv* jni = methods.env();
  perform = checked(jni->GetMethodID(checked(jni->FindClass("tenure/ModelRecipe")), "perform", "(IJ[J[B)V"));
  run = checked(jni->GetMethodID(checked(jni->FindClass("java/lang/Runnable")), "run", "()V"));
  referent =
      checked(jni->GetMethodID(checked(jni->FindClass("java/lang/ref/Reference")), "get", "()Ljava/lang/Object;"));

  methods.add("createModels", [](JNIEnv*, const Text& name, const Text& budget) {
    return result_of(tenure_models_create, name, budget);
  });
  methods.add("addModel", [](JNIEnv* env, tenure_models models, const Text& name, jobject recipe, const Text& guess,
                             const Text& file, uint32_t flags, uint32_t idle_ms, tenure_site site) {
    jobject kept = checked(env->NewGlobalRef(recipe));
    const tenure_model model{sizeof model, site, load, unload, kept, guess, file, flags, idle_ms, check_model, forget};
    const tenure_status status = tenure_models_add(models, name, &model);
    if (status < 0) env->DeleteGlobalRef(kept);
    check(status);
  });
  methods.add("pinModel", [](JNIEnv*, tenure_models models, const Text& name, jboolean pinned) {
    check(tenure_models_pin(models, name, pinned));
  });
  methods.add("requestModels", [](JNIEnv* env, tenure_models models, const Text& names, jint count, uint32_t timeout_ms,
                                  tenure_site site, jobject runnable, jlongArray numbers) {
    return request(env, models, names, count, timeout_ms, site, runnable, numbers);
  });
  methods.add("awaitModels", [](JNIEnv* env, tenure_model_lease lease, uint32_t wait_ms, jlongArray numbers) {
    std::array<void*, kMostInOneLease> objects;
    if (check(tenure_models_await(lease, wait_ms, objects.data())) == TENURE_OK)
      give(env, objects.data(), env->GetArrayLength(numbers), numbers);
  });
  methods.add("releaseModels", [](JNIEnv*, tenure_model_lease lease) { check(tenure_models_release(lease)); });
  methods.add("unloadModel", [](JNIEnv*, tenure_models models, const Text& name, uint32_t timeout_ms) {
    check(tenure_models_unload(models, name, timeout_ms));
  });
  methods.add("whyModels",
              [](JNIEnv*, tenure_models models) { return result_of<tenure_report*>(tenure_models_why, models); });
  methods.add("modelStats", [](JNIEnv* env, tenure_models models, const Text& name, tenure_space space) {
    const auto stats = result_of<tenure_model_stats>(tenure_models_stats, models,
                                                     name.value.empty() ? nullptr : name.value.c_str(), space);
    return to_java(env, {stats.loaded, stats.live_bytes, stats.unreturned_bytes, stats.size_bytes, stats.peak_bytes,
                         stats.budget_bytes, stats.hits, stats.waits, stats.loads, stats.evictions, stats.failures,
                         stats.load_nanoseconds, stats.wait_nanoseconds});
  });
  methods.add("closeModels", [](JNIEnv*, tenure_models models) { return check(tenure_models_close(models)); });
  methods.add("nameHolder", [](JNIEnv* env, jobject reference) { return name_holder(env, reference); });
}

}  // namespace tenure::java
