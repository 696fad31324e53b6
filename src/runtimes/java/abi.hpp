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

inline constexpr int32_t kJniVersion = 0x00010006;
inline constexpr int32_t kJvmtiVersion = 0x30010200;
inline constexpr Capabilities kSourceFilesAndLines{{1U << 11 | 1U << 12}};

// Each returns zero for success.
inline constexpr Function<int(Interface**, int32_t)> kGetEnv{6};
inline constexpr Function<void(void*)> kDeleteLocalRef{23};
inline constexpr Function<int(void*)> kDeallocate{46};
inline constexpr Function<int(void*, char**, char**)> kGetClassSignature{47};
inline constexpr Function<int(void*, char**)> kGetSourceFileName{49};
inline constexpr Function<int(void*, char**, char**, char**)> kGetMethodName{63};
inline constexpr Function<int(void*, void**)> kGetMethodDeclaringClass{64};
inline constexpr Function<int(void*, int32_t*, LineEntry**)> kGetLineNumberTable{69};
inline constexpr Function<int(void*, int32_t, int32_t, FrameInfo*, int32_t*)> kGetStackTrace{103};
inline constexpr Function<int()> kForceGarbageCollection{107};
inline constexpr Function<int()> kDisposeEnvironment{126};
inline constexpr Function<int(const Capabilities*)> kAddCapabilities{141};

}  // namespace tenure::runtimes::java
