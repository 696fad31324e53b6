#include "bridge.hpp"

#include <cstring>

namespace tenure::java {

jbyteArray to_java(JNIEnv* env, const char* text) {
  const auto length = static_cast<jsize>(std::strlen(text));
  jbyteArray bytes = checked(env->NewByteArray(length));
  env->SetByteArrayRegion(bytes, 0, length, reinterpret_cast<const jbyte*>(text));
  return bytes;
}

jlongArray to_java(JNIEnv* env, std::initializer_list<uint64_t> numbers) {
  const auto count = static_cast<jsize>(numbers.size());
  jlongArray array = checked(env->NewLongArray(count));
  env->SetLongArrayRegion(array, 0, count, reinterpret_cast<const jlong*>(numbers.begin()));
  return array;
}

void throw_to_java(JNIEnv* env) noexcept {
  if (env->ExceptionCheck()) return;
  try {
    throw;
  } catch (const Failed& failure) {
    env->CallStaticVoidMethod(runtime.native, runtime.fail, failure.status,
                              reinterpret_cast<jlong>(tenure_last_report()));
  } catch (...) {
    if (jclass error = env->FindClass("java/lang/OutOfMemoryError")) env->ThrowNew(error, "no native memory is left");
  }
}

void Methods::add(const char* name, std::initializer_list<const char*> signature, void* function) {
  std::string joined;
  for (const char* part : signature) joined += part;
  const JNINativeMethod method{const_cast<char*>(name), joined.data(), function};
  checked(env_->RegisterNatives(runtime.native, &method, 1) == JNI_OK);
}

namespace {

void start(JavaVM* vm, JNIEnv* env) {
  runtime.vm = vm;
  runtime.native = static_cast<jclass>(checked(env->NewGlobalRef(checked(env->FindClass("tenure/Native")))));
  runtime.handle = checked(env->GetFieldID(checked(env->FindClass("tenure/Owner")), "handle", "J"));
  runtime.fail = checked(env->GetStaticMethodID(runtime.native, "fail", "(IJ)V"));
  runtime.relieve = checked(env->GetStaticMethodID(runtime.native, "relieve", "()V"));
  jclass adoption = checked(env->FindClass("tenure/Adoption"));
  runtime.destroy = checked(env->GetMethodID(adoption, "destroy", "()I"));
  runtime.post = checked(env->GetMethodID(adoption, "post", "(J)V"));
  Methods methods(env);
  for (const auto add : {add_lifetimes, add_sites, add_buffers, add_plans, add_checks, add_models, add_callbacks})
    add(methods);
}

}  // namespace
}  // namespace tenure::java

JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void*) {
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_10) != JNI_OK) return JNI_ERR;
  try {
    tenure::java::start(vm, env);
    return JNI_VERSION_10;
  } catch (...) {
    return JNI_ERR;
  }
}
