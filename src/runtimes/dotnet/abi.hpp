// The few slots of the profiling and metadata interfaces that are used, from .NET 6 on. No SDK has their headers.
#pragma once

#include <cstdint>

#include "runtimes/function_table.hpp"

namespace tenure::runtimes::dotnet {

using Result = int32_t;  // negative for a failure
using Id = uintptr_t;    // of an object, class, module or function
using Token = uint32_t;

struct Guid {
  uint32_t first;
  uint16_t second, third;
  uint8_t rest[8];

  bool operator==(const Guid&) const = default;
};

struct FieldOffset {
  Token field;
  uint32_t offset;
};

struct CompiledFunction {
  Id function;
  Id version;
};

inline constexpr Result kFailed = static_cast<Result>(0x80004005);
inline constexpr Result kNoInterface = static_cast<Result>(0x80004002);
inline constexpr Result kClassNotAvailable = static_cast<Result>(0x80040111);
inline constexpr Result kProfilerIsActive = static_cast<Result>(0x8013136A);
inline constexpr Result kUnknownCommand = static_cast<Result>(0x80131385);
inline constexpr Result kProfilerDeclined = static_cast<Result>(0x80131375);

inline constexpr Guid kInfo10{0x2F1B5152, 0xC869, 0x40C9, {0xAA, 0x5F, 0x3A, 0xBE, 0x02, 0x6B, 0xD7, 0x20}};
inline constexpr Guid kMetadataImport{0x7DAC8207, 0xD3AE, 0x4c75, {0x9B, 0x67, 0x92, 0x80, 0x1A, 0x49, 0x7D, 0x44}};
// The first words of IUnknown and of ICorProfilerCallback 1 to 3.
inline constexpr uint32_t kCallbackInterfaces[] = {0, 0x176FBED1, 0x8A8CC829, 0x4FD2ED52};

inline constexpr uint32_t kMonitorModules = 0x4;
inline constexpr uint32_t kMonitorCollections = 0x80;
enum RootKind : uint32_t { kStackRoot = 1, kFinalizerRoot = 2 };  // NOLINT(performance-enum-size)
inline constexpr uint32_t kWeakRoot = 2;
inline constexpr uint32_t kCollectibleModule = 8;

// ICorProfilerCallback3.
enum CallbackSlot : uint8_t {
  kModuleUnloadStarted = 15,
  kObjectReferences = 52,
  kGarbageCollectionStarted = 73,
  kGarbageCollectionFinished = 75,
  kRootReferences2 = 77,
  kInitializeForAttach = 80,
  kProfilerDetachSucceeded = 82,
  kCallbackSlots
};

inline constexpr Function<Result(const Guid*, Interface**)> kQueryInterface{0};
inline constexpr Function<uint32_t()> kRelease{2};

// ICorProfilerInfo10.
inline constexpr Function<Result(Id, Id*)> kGetClassFromObject{3};
inline constexpr Function<Result(Id, uint32_t*, Id*, uint32_t*)> kIsArrayClass{11};
inline constexpr Function<Result(Id, Id*, Id*, Token*)> kGetFunctionInfo{15};
inline constexpr Function<Result(uint32_t)> kSetEventMask{16};
inline constexpr Function<Result(Id, uint32_t, const Guid*, Interface**)> kGetModuleMetaData{21};
inline constexpr Function<Result(Id, uint32_t, uint32_t*, char16_t*, Id*, Id*)> kGetAssemblyInfo{26};
inline constexpr Function<Result()> kForceGC{28};
inline constexpr Function<Result(Id, FieldOffset*, uint32_t, uint32_t*, uint32_t*)> kGetClassLayout{40};
inline constexpr Function<Result(Id, Id*, Token*, Id*, uint32_t, uint32_t*, Id*)> kGetClassIDInfo2{41};
inline constexpr Function<Result(Id, Token, Id, uintptr_t*)> kGetAppDomainStaticAddress{50};
inline constexpr Function<Result(Interface**)> kEnumJITedFunctions{57};
inline constexpr Function<Result(uint32_t)> kRequestProfilerDetach{58};
inline constexpr Function<Result(Id, void**, uint32_t, uint32_t*, char16_t*, Id*, uint32_t*)> kGetModuleInfo2{70};
inline constexpr Function<Result(Id, size_t*)> kGetObjectSize2{80};
inline constexpr Function<Result(Id, int32_t (*)(Id, const Id*, void*), void*)> kEnumerateObjectReferences{93};

// ICorProfilerFunctionEnum.
inline constexpr Function<Result(uint32_t, CompiledFunction*, uint32_t*)> kNextFunctions{7};

// IMetaDataImport.
inline constexpr Function<void(void*)> kCloseEnum{3};
inline constexpr Function<Result(Token, char16_t*, uint32_t, uint32_t*, uint32_t*, Token*)> kGetTypeDefProps{12};
inline constexpr Function<Result(void**, Token, Token*, uint32_t, uint32_t*)> kEnumFields{20};
inline constexpr Function<Result(Token, Token*, char16_t*, uint32_t, uint32_t*, void*, void*, void*, void*, void*)>
    kGetMethodProps{30};
inline constexpr Function<Result(Token, Token*, char16_t*, uint32_t, uint32_t*, uint32_t*, const uint8_t**, uint32_t*,
                                 void*, void*, void*)>
    kGetFieldProps{57};
inline constexpr Function<Result(Token, Token*)> kGetNestedClassProps{62};

// The first word of a class has the size of an array's or a string's elements.
inline uint32_t element_size_of(Id type) {
  const uint32_t flags = *reinterpret_cast<const uint32_t*>(type);
  return flags >> 31 ? flags & 0xFFFF : 0;
}
inline constexpr uintptr_t kFirstElement = 16;

}  // namespace tenure::runtimes::dotnet
