// The few slots of JNI and JVMTI that are used. A test checks each against the JDK's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenure::runtimes::java {

// JavaVM, JNIEnv and jvmtiEnv each point at a table of functions, which take that pointer first.
struct Interface {
  void* const* table;
};

template <class Signature>
struct Function;

template <class Result, class... Parameters>
struct Function<Result(Parameters...)> {
  size_t index;

  Result operator()(Interface* self, Parameters... arguments) const {
    return reinterpret_cast<Result (*)(Interface*, Parameters...)>(self->table[index])(self, arguments...);
  }
};

struct FrameInfo {
  void* method;
  int64_t location;  // -1 in a native method
};

struct LineEntry {
  int64_t start_location;
  int32_t line;
};

struct Capabilities {
  uint32_t bits[4];
};

using ClassEvent = void (*)(Interface* tools, Interface* jni, void* thread, void* loaded_class);
struct Callbacks {
  void* earlier[5];
  ClassEvent class_load;
  ClassEvent class_prepare;
};
inline constexpr int32_t kClassLoadEvent = 55;
inline constexpr int32_t kClassPrepareEvent = 56;

inline constexpr int32_t kJniVersion = 0x00010006;
inline constexpr int32_t kJvmtiVersion = 0x30010200;
inline constexpr Capabilities kSourceFilesAndLines{{1U << 11 | 1U << 12}};

// Each returns zero for success.
inline constexpr Function<int(Interface**, int32_t)> kGetEnv{6};
inline constexpr Function<int(int32_t)> kPushLocalFrame{19};
inline constexpr Function<int(int32_t)> kEnsureLocalCapacity{26};
inline constexpr Function<int(void*)> kDeallocate{46};
inline constexpr Function<int(void*, char**, char**)> kGetClassSignature{47};
inline constexpr Function<int(void*, char**)> kGetSourceFileName{49};
inline constexpr Function<int(void*, int32_t*, void***)> kGetClassMethods{51};
inline constexpr Function<int(void*, void**)> kGetClassLoader{56};
inline constexpr Function<int(void*, char**, char**, char**)> kGetMethodName{63};
inline constexpr Function<int(void*, void**)> kGetMethodDeclaringClass{64};
inline constexpr Function<int(void*, int32_t*, LineEntry**)> kGetLineNumberTable{69};
inline constexpr Function<int(int32_t*, void***)> kGetLoadedClasses{77};
inline constexpr Function<int(void*, int32_t, int32_t, FrameInfo*, int32_t*)> kGetStackTrace{103};
inline constexpr Function<int()> kForceGarbageCollection{107};
inline constexpr Function<int(const Callbacks*, int32_t)> kSetEventCallbacks{121};
inline constexpr Function<int()> kDisposeEnvironment{126};
inline constexpr Function<int(const Capabilities*)> kAddCapabilities{141};

inline constexpr size_t kSetEventNotificationMode = 1;
inline bool enable_event(Interface* tools, int32_t event) {
  using Set = int (*)(Interface*, int32_t, int32_t, void*, ...);
  return reinterpret_cast<Set>(tools->table[kSetEventNotificationMode])(tools, 1, event, nullptr) == 0;
}

inline constexpr Function<void*(const char*)> kFindClass{6};
inline constexpr Function<void()> kExceptionClear{17};
inline constexpr Function<void*(void*)> kPopLocalFrame{20};
inline constexpr Function<void(void*)> kDeleteLocalRef{23};
inline constexpr Function<void*(void*, const char*, const char*)> kGetMethodID{33};
inline constexpr Function<void*(void*, void*, const void*)> kCallObjectMethodA{36};
inline constexpr Function<void*(void*, const char*, const char*)> kGetFieldID{94};
inline constexpr Function<void*(void*, void*)> kGetObjectField{95};
inline constexpr Function<int32_t(void*)> kGetStringLength{164};
inline constexpr Function<int32_t(void*)> kGetStringUTFLength{168};
inline constexpr Function<void(void*, int32_t, int32_t, char*)> kGetStringUTFRegion{221};
inline constexpr Function<uint8_t()> kExceptionCheck{228};

}  // namespace tenure::runtimes::java
