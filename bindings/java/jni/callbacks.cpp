// What the core calls back into Java for: destructors, executors and memory pressure.
#include <pthread.h>

#include "tenure/buffer.h"

#include "entered.hpp"

namespace tenure::java {
namespace {

int destroy(void*, void* adoption) {
  const Entered java;
  if (!java) return 0;
  const jint code = java->CallIntMethod(static_cast<jobject>(adoption), runtime.destroy);
  const bool threw = java->ExceptionCheck();
  java->DeleteGlobalRef(static_cast<jobject>(adoption));
  return threw ? 1 : code;
}

void post(tenure_handle object, void* adoption) {
  if (const Entered java; java) {
    // Another thread may run the destructor, and so delete the global reference, during the call.
    jobject kept = java->NewLocalRef(static_cast<jobject>(adoption));
    java->CallVoidMethod(kept, runtime.post, static_cast<jlong>(object));
    java->DeleteLocalRef(kept);
  }
}

int forget(void*, void* buffer) {
  if (const Entered java; java) java->DeleteGlobalRef(static_cast<jobject>(buffer));
  return 0;
}

void relieve(void*, tenure_space, uint64_t) {
  if (const Entered java; java) java->CallStaticVoidMethod(runtime.native, runtime.relieve);
}

// Runs `make` with a global reference to `object`, which is the core's to delete unless that fails.
template <class Make>
tenure_handle keeping(JNIEnv* env, jobject object, Make make) {
  jobject kept = checked(env->NewGlobalRef(object));
  try {
    return make(kept);
  } catch (...) {
    env->DeleteGlobalRef(kept);
    throw;
  }
}

}  // namespace

void add_callbacks(Methods& methods) {
  methods.add("adopt", [](JNIEnv* env, Handle owner, void* pointer, const Text& type, jobject adoption,
                          const Text& name, tenure_space space, uint64_t bytes, jboolean measured,
                          jboolean has_executor, Handle reservation, void* engine_pointer, tenure_site site) {
    return keeping(env, adoption, [&](jobject kept) {
      const tenure_adopt_options options{sizeof options, site,          name, space,
                                         measured,       bytes,         kept, has_executor ? post : nullptr,
                                         reservation,    engine_pointer};
      return result_of(tenure_adopt, owner, pointer, type, destroy, &options);
    });
  });
  methods.add("runDestructor", [](JNIEnv*, tenure_handle object) { check(tenure_run_destructor(object)); });
  methods.add("wrap", [](JNIEnv* env, Handle owner, jobject direct, tenure_site site) {
    return keeping(env, direct, [&](jobject kept) {
      const auto bytes = static_cast<uint64_t>(env->GetDirectBufferCapacity(kept));
      const tenure_adopt_options options{sizeof options, site, nullptr, TENURE_HOST, 1, bytes, kept};
      return result_of(tenure_wrap, owner, env->GetDirectBufferAddress(kept), forget, &options);
    });
  });
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  check(tenure_add_pressure_callback(relieve, nullptr));
}

}  // namespace tenure::java
