// What the core calls back into Java for: destructors, executors and memory pressure.
#include <pthread.h>

#include <atomic>

#include "tenure/buffer.h"

#include "bridge.hpp"

namespace tenure::java {
namespace {

// The JVM's own threads are gone in a forked child, and entering it could wait for them.
constinit std::atomic<bool> forked = false;

// Lets any thread, such as the core's reaper, call Java. Nothing that Java throws goes further.
class Entered {
 public:
  Entered() {
    auto** place = reinterpret_cast<void**>(&env_);
    if (forked || runtime.vm->GetEnv(place, JNI_VERSION_10) == JNI_OK) {
      // Another library's native method may be on its way out with an exception.
      if (env_) earlier_ = env_->ExceptionOccurred();
      if (earlier_) env_->ExceptionClear();
      return;
    }
    JavaVMAttachArgs arguments{JNI_VERSION_10, const_cast<char*>("tenure-destructor"), nullptr};
    attached_ = runtime.vm->AttachCurrentThreadAsDaemon(place, &arguments) == JNI_OK;
    if (!attached_) env_ = nullptr;
  }
  Entered(const Entered&) = delete;
  ~Entered() {
    if (!env_) return;
    env_->ExceptionClear();
    if (earlier_) {
      env_->Throw(earlier_);
      env_->DeleteLocalRef(earlier_);
    }
    if (attached_) runtime.vm->DetachCurrentThread();
  }

  // False once the JVM has shut down.
  explicit operator bool() const { return env_ != nullptr; }
  JNIEnv* operator->() const { return env_; }

 private:
  JNIEnv* env_ = nullptr;
  jthrowable earlier_ = nullptr;
  bool attached_ = false;
};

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
