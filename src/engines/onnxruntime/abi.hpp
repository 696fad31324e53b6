// The few slots of ONNX Runtime's C API that are used. A test checks each against the real header.
#pragma once

#include <cstddef>
#include <cstdint>

struct OrtAllocator;
struct OrtArenaCfg;
struct OrtEnv;
struct OrtEpDevice;
struct OrtExternalMemoryHandle;
struct OrtExternalResourceImporter;
struct OrtExternalTensorDescriptor;
struct OrtGraph;
struct OrtInteropApi;
struct OrtIoBinding;
struct OrtKernelInfo;
struct OrtKeyValuePairs;
struct OrtMemoryInfo;
struct OrtModel;
struct OrtModelEditorApi;
struct OrtModelMetadata;
struct OrtOpAttr;
struct OrtPrepackedWeightsContainer;
struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtTensorTypeAndShapeInfo;
struct OrtTypeInfo;
struct OrtValue;

namespace tenure::engines::onnxruntime {

inline constexpr uint32_t kOldestVersion = 10;
inline constexpr uint32_t kNewestKnownVersion = 24;

struct ApiBase {
  const void* (*get_api)(uint32_t version);
  const char* (*get_version_string)();
};

// The fields that every version of OrtAllocator has.
struct Allocator {
  uint32_t version;
  void* (*allocate)(Allocator*, size_t);
  void (*free)(Allocator*, void*);
  const OrtMemoryInfo* (*info)(const Allocator*);
};

enum class Table { OrtApi, OrtModelEditorApi, OrtInteropApi };

template <class Signature>
struct Slot {
  Table table;
  size_t index;
  uint32_t since;  // the API version, which is the minor version of the release
};

using Status = OrtStatus*;
using Names = const char* const*;
using Values = const OrtValue* const*;
using Shape = const int64_t*;
using RunCallback = void (*)(void*, OrtValue**, size_t, Status);

// Enums are passed as int.
inline constexpr int kSequenceValue = 2, kMapValue = 3, kSparseValue = 5;
inline constexpr int kStringElement = 8;
inline constexpr int kFail = 1, kInvalidArgument = 2;
inline constexpr int kLogWarnings = 2;
inline constexpr int kDeviceAllocator = 0, kArenaAllocator = 1, kDefaultMemory = 0;
inline constexpr int kCooFormat = 1, kCsrFormat = 2, kBlockFormat = 4;
inline constexpr int kCooIndices = 0, kCsrInnerIndices = 1, kCsrOuterIndices = 2, kBlockIndices = 3;
// By ONNXTensorElementDataType. Later types came with GetTensorSizeInBytes.
inline constexpr uint8_t kElementBits[] = {0,  32, 8,  8,   16, 16, 32, 64, 0, 8, 16, 64,
                                           32, 64, 64, 128, 16, 8,  8,  8,  8, 4, 4};

// clang-format off
#define TENURE_ORT_SLOTS(SLOT) \
  SLOT(OrtApi, CreateStatus, 0, 1, Status(int, const char*)) \
  SLOT(OrtApi, GetErrorMessage, 2, 1, const char*(const OrtStatus*)) \
  SLOT(OrtApi, CreateEnv, 3, 1, Status(int, const char*, OrtEnv**)) \
  SLOT(OrtApi, CreateSession, 7, 1, Status(const OrtEnv*, const char*, const OrtSessionOptions*, OrtSession**)) \
  SLOT(OrtApi, CreateSessionFromArray, 8, 1, \
       Status(const OrtEnv*, const void*, size_t, const OrtSessionOptions*, OrtSession**)) \
  SLOT(OrtApi, Run, 9, 1, Status(OrtSession*, const OrtRunOptions*, Names, Values, size_t, Names, size_t, OrtValue**)) \
  SLOT(OrtApi, CreateSessionOptions, 10, 1, Status(OrtSessionOptions**)) \
  SLOT(OrtApi, CloneSessionOptions, 12, 1, Status(const OrtSessionOptions*, OrtSessionOptions**)) \
  SLOT(OrtApi, DisableMemPattern, 17, 1, Status(OrtSessionOptions*)) \
  SLOT(OrtApi, DisableCpuMemArena, 19, 1, Status(OrtSessionOptions*)) \
  SLOT(OrtApi, CreateRunOptions, 39, 1, Status(OrtRunOptions**)) \
  SLOT(OrtApi, CreateTensorAsOrtValue, 48, 1, Status(OrtAllocator*, Shape, size_t, int, OrtValue**)) \
  SLOT(OrtApi, CreateTensorWithDataAsOrtValue, 49, 1, \
       Status(const OrtMemoryInfo*, void*, size_t, Shape, size_t, int, OrtValue**)) \
  SLOT(OrtApi, IsTensor, 50, 1, Status(const OrtValue*, int*)) \
  SLOT(OrtApi, GetTensorMutableData, 51, 1, Status(OrtValue*, void**)) \
  SLOT(OrtApi, FillStringTensor, 52, 1, Status(OrtValue*, Names, size_t)) \
  SLOT(OrtApi, GetStringTensorDataLength, 53, 1, Status(const OrtValue*, size_t*)) \
  SLOT(OrtApi, GetTensorElementType, 60, 1, Status(const OrtTensorTypeAndShapeInfo*, int*)) \
  SLOT(OrtApi, GetTensorShapeElementCount, 64, 1, Status(const OrtTensorTypeAndShapeInfo*, size_t*)) \
  SLOT(OrtApi, GetTensorTypeAndShape, 65, 1, Status(const OrtValue*, OrtTensorTypeAndShapeInfo**)) \
  SLOT(OrtApi, GetValueType, 67, 1, Status(const OrtValue*, int*)) \
  SLOT(OrtApi, CreateMemoryInfo, 68, 1, Status(const char*, int, int, int, OrtMemoryInfo**)) \
  SLOT(OrtApi, CreateCpuMemoryInfo, 69, 1, Status(int, int, OrtMemoryInfo**)) \
  SLOT(OrtApi, MemoryInfoGetName, 71, 1, Status(const OrtMemoryInfo*, const char**)) \
  SLOT(OrtApi, MemoryInfoGetId, 72, 1, Status(const OrtMemoryInfo*, int*)) \
  SLOT(OrtApi, AllocatorGetInfo, 77, 1, Status(const OrtAllocator*, const OrtMemoryInfo**)) \
  SLOT(OrtApi, GetAllocatorWithDefaultOptions, 78, 1, Status(OrtAllocator**)) \
  SLOT(OrtApi, GetValue, 80, 1, Status(const OrtValue*, int, OrtAllocator*, OrtValue**)) \
  SLOT(OrtApi, GetValueCount, 81, 1, Status(const OrtValue*, size_t*)) \
  SLOT(OrtApi, CreateValue, 82, 1, Status(Values, size_t, int, OrtValue**)) \
  SLOT(OrtApi, CreateOpaqueValue, 83, 1, Status(const char*, const char*, const void*, size_t, OrtValue**)) \
  SLOT(OrtApi, ReleaseEnv, 92, 1, void(OrtEnv*)) \
  SLOT(OrtApi, ReleaseStatus, 93, 1, void(OrtStatus*)) \
  SLOT(OrtApi, ReleaseMemoryInfo, 94, 1, void(OrtMemoryInfo*)) \
  SLOT(OrtApi, ReleaseSession, 95, 1, void(OrtSession*)) \
  SLOT(OrtApi, ReleaseValue, 96, 1, void(OrtValue*)) \
  SLOT(OrtApi, ReleaseRunOptions, 97, 1, void(OrtRunOptions*)) \
  SLOT(OrtApi, ReleaseTensorTypeAndShapeInfo, 99, 1, void(OrtTensorTypeAndShapeInfo*)) \
  SLOT(OrtApi, ReleaseSessionOptions, 100, 1, void(OrtSessionOptions*)) \
  SLOT(OrtApi, GetStringTensorElementLength, 127, 4, Status(const OrtValue*, size_t, size_t*)) \
  SLOT(OrtApi, FillStringTensorElement, 129, 4, Status(OrtValue*, const char*, size_t)) \
  SLOT(OrtApi, AddSessionConfigEntry, 130, 5, Status(OrtSessionOptions*, const char*, const char*)) \
  SLOT(OrtApi, CreateAllocator, 131, 5, Status(const OrtSession*, const OrtMemoryInfo*, OrtAllocator**)) \
  SLOT(OrtApi, ReleaseAllocator, 132, 5, void(OrtAllocator*)) \
  SLOT(OrtApi, CreateIoBinding, 134, 5, Status(OrtSession*, OrtIoBinding**)) \
  SLOT(OrtApi, ReleaseIoBinding, 135, 5, void(OrtIoBinding*)) \
  SLOT(OrtApi, BindOutput, 137, 5, Status(OrtIoBinding*, const char*, const OrtValue*)) \
  SLOT(OrtApi, BindOutputToDevice, 138, 5, Status(OrtIoBinding*, const char*, const OrtMemoryInfo*)) \
  SLOT(OrtApi, GetBoundOutputValues, 140, 5, Status(const OrtIoBinding*, OrtAllocator*, OrtValue***, size_t*)) \
  SLOT(OrtApi, CreateAndRegisterAllocator, 144, 5, Status(OrtEnv*, const OrtMemoryInfo*, const OrtArenaCfg*)) \
  SLOT(OrtApi, AddRunConfigEntry, 165, 8, Status(OrtRunOptions*, const char*, const char*)) \
  SLOT(OrtApi, CreateSessionWithPrepackedWeightsContainer, 168, 8, \
       Status(const OrtEnv*, const char*, const OrtSessionOptions*, OrtPrepackedWeightsContainer*, OrtSession**)) \
  SLOT(OrtApi, CreateSessionFromArrayWithPrepackedWeightsContainer, 169, 8, \
       Status(const OrtEnv*, const void*, size_t, const OrtSessionOptions*, OrtPrepackedWeightsContainer*, \
              OrtSession**)) \
  SLOT(OrtApi, RegisterAllocator, 176, 9, Status(OrtEnv*, OrtAllocator*)) \
  SLOT(OrtApi, UnregisterAllocator, 177, 9, Status(OrtEnv*, const OrtMemoryInfo*)) \
  SLOT(OrtApi, CreateSparseTensorAsOrtValue, 179, 9, Status(OrtAllocator*, Shape, size_t, int, OrtValue**)) \
  SLOT(OrtApi, FillSparseTensorCoo, 180, 9, \
       Status(OrtValue*, const OrtMemoryInfo*, Shape, size_t, const void*, const int64_t*, size_t)) \
  SLOT(OrtApi, FillSparseTensorCsr, 181, 9, \
       Status(OrtValue*, const OrtMemoryInfo*, Shape, size_t, const void*, const int64_t*, size_t, const int64_t*, \
              size_t)) \
  SLOT(OrtApi, FillSparseTensorBlockSparse, 182, 9, \
       Status(OrtValue*, const OrtMemoryInfo*, Shape, size_t, const void*, Shape, size_t, const int32_t*)) \
  SLOT(OrtApi, CreateSparseTensorWithValuesAsOrtValue, 183, 9, \
       Status(const OrtMemoryInfo*, void*, Shape, size_t, Shape, size_t, int, OrtValue**)) \
  SLOT(OrtApi, GetSparseTensorFormat, 187, 9, Status(const OrtValue*, int*)) \
  SLOT(OrtApi, GetSparseTensorValuesTypeAndShape, 188, 9, Status(const OrtValue*, OrtTensorTypeAndShapeInfo**)) \
  SLOT(OrtApi, GetSparseTensorIndices, 191, 9, Status(const OrtValue*, int, size_t*, const void**)) \
  SLOT(OrtApi, HasValue, 192, 10, Status(const OrtValue*, int*)) \
  SLOT(OrtApi, GetTensorMemoryInfo, 194, 10, Status(const OrtValue*, const OrtMemoryInfo**)) \
  SLOT(OrtApi, KernelInfoGetAttribute_tensor, 236, 14, \
       Status(const OrtKernelInfo*, const char*, OrtAllocator*, OrtValue**)) \
  SLOT(OrtApi, GetSessionConfigEntry, 238, 14, Status(const OrtSessionOptions*, const char*, char*, size_t*)) \
  SLOT(OrtApi, GetResizedStringTensorElementBuffer, 252, 15, Status(OrtValue*, size_t, size_t, char**)) \
  SLOT(OrtApi, CreateAndRegisterAllocatorV2, 259, 16, \
       Status(OrtEnv*, const char*, const OrtMemoryInfo*, const OrtArenaCfg*, Names, Names, size_t)) \
  SLOT(OrtApi, RunAsync, 260, 16, \
       Status(OrtSession*, const OrtRunOptions*, Names, Values, size_t, Names, size_t, OrtValue**, RunCallback, \
              void*)) \
  SLOT(OrtApi, GetModelEditorApi, 291, 22, const OrtModelEditorApi*()) \
  SLOT(OrtApi, CreateTensorWithDataAndDeleterAsOrtValue, 292, 22, \
       Status(OrtAllocator*, void*, size_t, Shape, size_t, int, OrtValue**)) \
  SLOT(OrtApi, GetKeyValue, 297, 22, const char*(const OrtKeyValuePairs*, const char*)) \
  SLOT(OrtApi, ReleaseKeyValuePairs, 300, 22, void(OrtKeyValuePairs*)) \
  SLOT(OrtApi, GetTensorSizeInBytes, 318, 23, Status(const OrtValue*, size_t*)) \
  SLOT(OrtApi, AllocatorGetStats, 319, 23, Status(const OrtAllocator*, OrtKeyValuePairs**)) \
  SLOT(OrtApi, OpAttr_GetTensorAttributeAsOrtValue, 362, 23, Status(const OrtOpAttr*, OrtValue**)) \
  SLOT(OrtApi, EpDevice_MemoryInfo, 374, 23, const OrtMemoryInfo*(const OrtEpDevice*, int)) \
  SLOT(OrtApi, CreateSharedAllocator, 375, 23, \
       Status(OrtEnv*, const OrtEpDevice*, int, int, const OrtKeyValuePairs*, OrtAllocator**)) \
  SLOT(OrtApi, GetSharedAllocator, 376, 23, Status(OrtEnv*, const OrtMemoryInfo*, OrtAllocator**)) \
  SLOT(OrtApi, ReleaseSharedAllocator, 377, 23, Status(OrtEnv*, const OrtEpDevice*, int)) \
  SLOT(OrtApi, GetInteropApi, 395, 24, const OrtInteropApi*()) \
  SLOT(OrtModelEditorApi, AddInitializerToGraph, 10, 22, Status(OrtGraph*, const char*, OrtValue*, bool)) \
  SLOT(OrtModelEditorApi, CreateSessionFromModel, 14, 22, \
       Status(const OrtEnv*, const OrtModel*, const OrtSessionOptions*, OrtSession**)) \
  SLOT(OrtModelEditorApi, CreateModelEditorSession, 15, 22, \
       Status(const OrtEnv*, const char*, const OrtSessionOptions*, OrtSession**)) \
  SLOT(OrtModelEditorApi, CreateModelEditorSessionFromArray, 16, 22, \
       Status(const OrtEnv*, const void*, size_t, const OrtSessionOptions*, OrtSession**)) \
  SLOT(OrtInteropApi, CreateTensorFromMemory, 5, 24, \
       Status(OrtExternalResourceImporter*, const OrtExternalMemoryHandle*, const OrtExternalTensorDescriptor*, \
              OrtValue**))
// clang-format on

#define TENURE_DECLARE_SLOT(table, name, index, since, signature) \
  inline constexpr Slot<signature> k##name{Table::table, index, since};
TENURE_ORT_SLOTS(TENURE_DECLARE_SLOT)
#undef TENURE_DECLARE_SLOT

}  // namespace tenure::engines::onnxruntime
