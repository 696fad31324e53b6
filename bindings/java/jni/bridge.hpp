// Turns C++ functions into the methods of tenure.Native. Signatures come from the C++ types, so a declaration that
// differs on the Java side stops the library from loading instead of corrupting a call.
#pragma once

#include <jni.h>

#include <initializer_list>
#include <new>
#include <string>
#include <type_traits>
#include <vector>

#include "tenure/core.h"

namespace tenure::java {

// Set once, while the library loads.
struct Runtime {
  JavaVM* vm;
  jclass native;
  jfieldID handle;
  jmethodID fail, destroy, post, relieve;
};
constinit inline Runtime runtime{};

// A C call failed, and the thread's last error says why.
struct Failed {
  tenure_status status;
};
// A Java exception is pending.
struct Pending {};

inline tenure_status check(tenure_status status) {
  if (status < 0) throw Failed{status};
  return status;
}

template <class T>
T checked(T result) {
  if (!result) throw Pending{};
  return result;
}

// A tenure.Owner, or zero for null. Passing the wrapper keeps the collector from closing it during the call.
struct Handle {
  operator tenure_handle() const { return value; }
  tenure_handle value;
};

// UTF-8 in a byte array, since JNI's own strings are not quite UTF-8.
struct Text {
  operator const char*() const { return value.c_str(); }
  std::string value;
};

template <class T>
T sized() {
  T result{};
  result.size = sizeof result;
  return result;
}

jbyteArray to_java(JNIEnv* env, const char* text);
jlongArray to_java(JNIEnv* env, std::initializer_list<uint64_t> numbers);
// Call it in a handler.
void throw_to_java(JNIEnv* env) noexcept;

// How a C++ type crosses. Numbers cross as the Java type of their width.
template <class T>
struct Crossing {
  static_assert(std::is_pointer_v<T> || sizeof(T) == 4 || sizeof(T) == 8);
  using Java = std::conditional_t<sizeof(T) == 8, jlong, jint>;
  static constexpr const char* kSignature = sizeof(T) == 8 ? "J" : "I";
  static T from(JNIEnv*, Java value) { return (T)value; }
};

#define TENURE_CROSSES_AS_ITSELF(Type, signature)           \
  template <>                                               \
  struct Crossing<Type> {                                   \
    using Java = Type;                                      \
    static constexpr const char* kSignature = signature;    \
    static Java from(JNIEnv*, Java value) { return value; } \
  }
TENURE_CROSSES_AS_ITSELF(jboolean, "Z");
TENURE_CROSSES_AS_ITSELF(jobject, "Ljava/lang/Object;");
TENURE_CROSSES_AS_ITSELF(jbyteArray, "[B");
TENURE_CROSSES_AS_ITSELF(jintArray, "[I");
TENURE_CROSSES_AS_ITSELF(jlongArray, "[J");

template <>
struct Crossing<void> {
  using Java = void;
  static constexpr const char* kSignature = "V";
};

template <>
struct Crossing<Handle> {
  using Java = jobject;
  static constexpr const char* kSignature = "Ltenure/Owner;";
  static Handle from(JNIEnv* env, jobject owner) {
    return {owner ? static_cast<tenure_handle>(env->GetLongField(owner, runtime.handle)) : 0};
  }
};

template <>
struct Crossing<Text> {
  using Java = jbyteArray;
  static constexpr const char* kSignature = "[B";
  static Text from(JNIEnv* env, jbyteArray bytes) {
    if (!bytes) return {};
    const jsize length = env->GetArrayLength(bytes);
    Text text{std::string(static_cast<size_t>(length), '\0')};
    env->GetByteArrayRegion(bytes, 0, length, reinterpret_cast<jbyte*>(text.value.data()));
    return text;
  }
};

class Methods {
 public:
  explicit Methods(JNIEnv* env) : env_(env) {}
  JNIEnv* env() const { return env_; }

  // `Body` is a lambda without captures, whose first parameter is the JNIEnv.
  template <class Body>
  void add(const char* name, Body) {
    add<Body>(name, &Body::operator());
  }

 private:
  template <class Body, class Result, class... Parameters>
  void add(const char* name, Result (Body::*)(JNIEnv*, Parameters...) const) {
    using Returned = typename Crossing<Result>::Java;
    const auto call =
        +[](JNIEnv* env, jclass, typename Crossing<std::decay_t<Parameters>>::Java... arguments) noexcept -> Returned {
      try {
        return (Returned)Body()(env, Crossing<std::decay_t<Parameters>>::from(env, arguments)...);
      } catch (...) {
        throw_to_java(env);
        return Returned();
      }
    };
    add(name, {"(", Crossing<std::decay_t<Parameters>>::kSignature..., ")", Crossing<Result>::kSignature},
        reinterpret_cast<void*>(call));
  }
  void add(const char* name, std::initializer_list<const char*> signature, void* function);

  JNIEnv* env_;
};

// Calls a function of the C ABI whose last parameter is its result.
template <class T = tenure_handle, class Function, class... Arguments>
T result_of(Function function, const Arguments&... arguments) {
  T result{};
  if constexpr (std::is_class_v<T>) result.size = sizeof result;
  check(function(arguments..., &result));
  return result;
}

void add_lifetimes(Methods& methods);
void add_callbacks(Methods& methods);
void add_sites(Methods& methods);
void add_buffers(Methods& methods);
void add_plans(Methods& methods);
void add_checks(Methods& methods);
void add_models(Methods& methods);

}  // namespace tenure::java
