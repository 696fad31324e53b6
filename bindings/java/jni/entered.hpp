#pragma once

#include <atomic>

#include "bridge.hpp"

namespace tenure::java {

// The JVM's own threads are gone in a forked child, and entering it could wait for them.
constinit inline std::atomic<bool> forked = false;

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

}  // namespace tenure::java
