// The few slots of JNI and JVMTI that are used. A test checks each against the JDK's headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtimes/function_table.hpp"

namespace tenure::runtimes::java {

using runtimes::Interface;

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
  void* vm_init;
  void (*vm_death)(Interface* tools, Interface* jni);
  void* others[3];
  ClassEvent class_load;
  ClassEvent class_prepare;
};
inline constexpr int32_t kVmDeathEvent = 51;
inline constexpr int32_t kClassLoadEvent = 55;
inline constexpr int32_t kClassPrepareEvent = 56;

struct AttachArguments {
  int32_t version;
  const char* name;
  void* group;
};

// How one object refers to another.
enum ReferenceKind : int32_t {  // NOLINT(performance-enum-size)
  kFieldReference = 2,
  kElementReference = 3,
  kStaticReference = 8,
  kConstantReference = 9,
  kJniGlobalReference = 21,
  kStackReference = 24,
  kJniLocalReference = 25,
  kThreadReference = 26,
};

union ReferenceInfo {
  int32_t index;  // of a field or element
  struct {
    int64_t thread_tag, thread_id;
    int32_t depth;
    void* method;
  } local;
};

struct HeapCallbacks {
  void* object;
  int32_t (*reference)(ReferenceKind kind, const ReferenceInfo* info, int64_t class_tag, int64_t referrer_class_tag,
                       int64_t size, int64_t* tag, int64_t* referrer_tag, int32_t length, void* context);
  int32_t (*primitive_field)(ReferenceKind kind, const ReferenceInfo* info, int64_t class_tag, int64_t* tag,
                             uint64_t value, int32_t type, void* context);
  int32_t (*primitive_array)(int64_t class_tag, int64_t size, int64_t* tag, int32_t length, int32_t type,
                             const void* elements, void* context);
  void* others[12];
};
inline constexpr int32_t kVisitObjects = 0x100;
inline constexpr int32_t kAbortVisit = 0x8000;

inline constexpr int32_t kJniVersion = 0x00010006;
inline constexpr int32_t kJvmtiVersion = 0x30010200;
inline constexpr Capabilities kSourceFilesAndLines{{1U << 11 | 1U << 12}};
inline constexpr Capabilities kTags{{1}};

// Each returns zero for success.
inline constexpr Function<int(Interface**, int32_t)> kGetEnv{6};
inline constexpr Function<int()> kDetachCurrentThread{5};
inline constexpr Function<int(Interface**, const AttachArguments*)> kAttachCurrentThreadAsDaemon{7};
inline constexpr Function<int(int32_t)> kPushLocalFrame{19};
inline constexpr Function<int(int32_t)> kEnsureLocalCapacity{26};
inline constexpr Function<int(void*)> kDeallocate{46};
inline constexpr Function<int(void*, char**, char**)> kGetClassSignature{47};
inline constexpr Function<int(void*, char**)> kGetSourceFileName{49};
inline constexpr Function<int(void*, int32_t*, void***)> kGetClassMethods{51};
inline constexpr Function<int(void*, int32_t*, void***)> kGetClassFields{52};
inline constexpr Function<int(void*, int32_t*, void***)> kGetImplementedInterfaces{53};
inline constexpr Function<int(void*, void**)> kGetClassLoader{56};
inline constexpr Function<int(void*, void*, char**, char**, char**)> kGetFieldName{59};
inline constexpr Function<int(void*, void*, int32_t*)> kGetFieldModifiers{61};
inline constexpr Function<int(void*, char**, char**, char**)> kGetMethodName{63};
inline constexpr Function<int(void*, void**)> kGetMethodDeclaringClass{64};
inline constexpr Function<int(void*, int32_t*, LineEntry**)> kGetLineNumberTable{69};
inline constexpr Function<int(int32_t*, void***)> kGetLoadedClasses{77};
inline constexpr Function<int(void*, int32_t, int32_t, FrameInfo*, int32_t*)> kGetStackTrace{103};
inline constexpr Function<int(void*, int64_t*)> kGetTag{105};
inline constexpr Function<int(void*, int64_t)> kSetTag{106};
inline constexpr Function<int()> kForceGarbageCollection{107};
inline constexpr Function<int(int32_t, const int64_t*, int32_t*, void***, int64_t**)> kGetObjectsWithTags{113};
inline constexpr Function<int(int32_t, void*, void*, const HeapCallbacks*, void*)> kFollowReferences{114};
inline constexpr Function<int(int32_t, void*, const HeapCallbacks*, void*)> kIterateThroughHeap{115};
inline constexpr Function<int(const Callbacks*, int32_t)> kSetEventCallbacks{121};
inline constexpr Function<int()> kDisposeEnvironment{126};
inline constexpr Function<int(const Capabilities*)> kAddCapabilities{141};

// An answer that JVMTI allocates.
template <class T>
struct Answer {
  ~Answer() { kDeallocate(tools, static_cast<void*>(value)); }
  Interface* tools;
  T* value = nullptr;
};

inline constexpr size_t kSetEventNotificationMode = 1;
inline bool enable_event(Interface* tools, int32_t event) {
  using Set = int (*)(Interface*, int32_t, int32_t, void*, ...);
  return reinterpret_cast<Set>(tools->table[kSetEventNotificationMode])(tools, 1, event, nullptr) == 0;
}

inline constexpr Function<void*(const char*)> kFindClass{6};
inline constexpr Function<void*(void*)> kGetSuperclass{10};
inline constexpr Function<uint8_t(void*, void*)> kIsAssignableFrom{11};
inline constexpr Function<void()> kExceptionClear{17};
inline constexpr Function<void*(void*)> kPopLocalFrame{20};
inline constexpr Function<void(void*)> kDeleteLocalRef{23};
inline constexpr Function<uint8_t(void*, void*)> kIsSameObject{24};
inline constexpr Function<void*(void*)> kNewLocalRef{25};
inline constexpr Function<void*(void*)> kGetObjectClass{31};
inline constexpr Function<void*(void*, const char*, const char*)> kGetMethodID{33};
inline constexpr Function<void*(void*, void*, const void*)> kCallObjectMethodA{36};
inline constexpr Function<void*(void*, const char*, const char*)> kGetFieldID{94};
inline constexpr Function<void*(void*, void*)> kGetObjectField{95};
inline constexpr Function<uint8_t(void*, void*)> kGetBooleanField{96};
inline constexpr Function<int32_t(void*, void*)> kGetIntField{100};
inline constexpr Function<int64_t(void*, void*)> kGetLongField{101};
inline constexpr Function<void*(void*, const char*, const char*)> kGetStaticFieldID{144};
inline constexpr Function<void*(void*, void*)> kGetStaticObjectField{145};
inline constexpr Function<int32_t(void*)> kGetStringLength{164};
inline constexpr Function<int32_t(void*)> kGetStringUTFLength{168};
inline constexpr Function<int32_t(void*)> kGetArrayLength{171};
inline constexpr Function<void*(void*, int32_t)> kGetObjectArrayElement{173};
inline constexpr Function<void(void*, int32_t, int32_t, char*)> kGetStringUTFRegion{221};
inline constexpr Function<uint8_t()> kExceptionCheck{228};

}  // namespace tenure::runtimes::java
