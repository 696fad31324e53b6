// The slots of OrtApi that take a guarded object and have no hook to check it. A test compares them with the real
// header.
#pragma once

#include "hook/signature.hpp"

// CALL(name, index, signature)
// clang-format off
#define TENURE_ORT_GUARDED_SLOTS(CALL) \
  CALL(SetOptimizedModelFilePath, 11, kFirst) \
  CALL(SetSessionExecutionMode, 13, kFirst) \
  CALL(EnableProfiling, 14, kFirst) \
  CALL(DisableProfiling, 15, kFirst) \
  CALL(EnableMemPattern, 16, kFirst) \
  CALL(DisableMemPattern, 17, kFirst) \
  CALL(EnableCpuMemArena, 18, kFirst) \
  CALL(DisableCpuMemArena, 19, kFirst) \
  CALL(SetSessionLogId, 20, kFirst) \
  CALL(SetSessionLogVerbosityLevel, 21, kFirst) \
  CALL(SetSessionLogSeverityLevel, 22, kFirst) \
  CALL(SetSessionGraphOptimizationLevel, 23, kFirst) \
  CALL(SetIntraOpNumThreads, 24, kFirst) \
  CALL(SetInterOpNumThreads, 25, kFirst) \
  CALL(AddCustomOpDomain, 28, kFirst) \
  CALL(RegisterCustomOpsLibrary, 29, kFirst) \
  CALL(SessionGetInputCount, 30, kFirst) \
  CALL(SessionGetOutputCount, 31, kFirst) \
  CALL(SessionGetOverridableInitializerCount, 32, kFirst) \
  CALL(SessionGetInputTypeInfo, 33, kFirst) \
  CALL(SessionGetOutputTypeInfo, 34, kFirst) \
  CALL(SessionGetOverridableInitializerTypeInfo, 35, kFirst) \
  CALL(SessionGetInputName, 36, kFirst) \
  CALL(SessionGetOutputName, 37, kFirst) \
  CALL(SessionGetOverridableInitializerName, 38, kFirst) \
  CALL(RunOptionsSetRunLogVerbosityLevel, 40, kFirst) \
  CALL(RunOptionsSetRunLogSeverityLevel, 41, kFirst) \
  CALL(RunOptionsSetRunTag, 42, kFirst) \
  CALL(RunOptionsGetRunLogVerbosityLevel, 43, kFirst) \
  CALL(RunOptionsGetRunLogSeverityLevel, 44, kFirst) \
  CALL(RunOptionsGetRunTag, 45, kFirst) \
  CALL(RunOptionsSetTerminate, 46, kFirst) \
  CALL(RunOptionsUnsetTerminate, 47, kFirst) \
  CALL(IsTensor, 50, kFirst) \
  CALL(GetTensorMutableData, 51, kFirst) \
  CALL(GetStringTensorDataLength, 53, kFirst) \
  CALL(GetStringTensorContent, 54, kFirst) \
  CALL(GetTensorTypeAndShape, 65, kFirst) \
  CALL(GetTypeInfo, 66, kFirst) \
  CALL(GetValueType, 67, kFirst) \
  CALL(AddFreeDimensionOverride, 79, kFirst) \
  CALL(GetValueCount, 81, kFirst) \
  CALL(CreateValue, 82, kValuesFirst) \
  CALL(GetOpaqueValue, 84, kThird) \
  CALL(SessionEndProfiling, 110, kFirst) \
  CALL(SessionGetModelMetadata, 111, kFirst) \
  CALL(DisablePerSessionThreads, 120, kFirst) \
  CALL(AddFreeDimensionOverrideByName, 124, kFirst) \
  CALL(GetStringTensorElementLength, 127, kFirst) \
  CALL(GetStringTensorElement, 128, kFirst) \
  CALL(AddSessionConfigEntry, 130, kFirst) \
  CALL(CreateAllocator, 131, kFirst) \
  CALL(RunWithBinding, 133, kFirstThree) \
  CALL(BindInput, 136, kFirstAndThird) \
  CALL(GetBoundOutputNames, 139, kFirst) \
  CALL(ClearBoundInputs, 141, kFirstWithoutStatus) \
  CALL(ClearBoundOutputs, 142, kFirstWithoutStatus) \
  CALL(TensorAt, 143, kFirst) \
  CALL(SessionGetProfilingStartTimeNs, 146, kFirst) \
  CALL(AddInitializer, 150, kFirstAndThird) \
  CALL(SessionOptionsAppendExecutionProvider_CUDA, 152, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_ROCM, 153, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_OpenVINO, 154, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_TensorRT, 159, kFirst) \
  CALL(AddRunConfigEntry, 165, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_TensorRT_V2, 170, kFirst) \
  CALL(EnableOrtCustomOps, 175, kFirst) \
  CALL(IsSparseTensor, 178, kFirst) \
  CALL(UseCooIndices, 184, kFirst) \
  CALL(UseCsrIndices, 185, kFirst) \
  CALL(UseBlockSparseIndices, 186, kFirst) \
  CALL(GetSparseTensorFormat, 187, kFirst) \
  CALL(GetSparseTensorValuesTypeAndShape, 188, kFirst) \
  CALL(GetSparseTensorValues, 189, kFirst) \
  CALL(GetSparseTensorIndicesTypeShape, 190, kFirst) \
  CALL(GetSparseTensorIndices, 191, kFirst) \
  CALL(HasValue, 192, kFirst) \
  CALL(GetTensorMemoryInfo, 194, kFirst) \
  CALL(SessionOptionsSetCustomCreateThreadFn, 196, kFirst) \
  CALL(SessionOptionsSetCustomThreadCreationOptions, 197, kFirst) \
  CALL(SessionOptionsSetCustomJoinThreadFn, 198, kFirst) \
  CALL(SynchronizeBoundInputs, 202, kFirst) \
  CALL(SynchronizeBoundOutputs, 203, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_CUDA_V2, 204, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_MIGraphX, 209, kFirst) \
  CALL(AddExternalInitializers, 210, kObjectAndValues) \
  CALL(InvokeOp, 214, kOperatorValues) \
  CALL(SessionOptionsAppendExecutionProvider, 216, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_CANN, 220, kFirst) \
  CALL(RegisterCustomOpsLibrary_V2, 228, kFirst) \
  CALL(RegisterCustomOpsUsingFunction, 229, kFirst) \
  CALL(HasSessionConfigEntry, 237, kFirst) \
  CALL(GetSessionConfigEntry, 238, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_Dnnl, 239, kFirst) \
  CALL(SetUserLoggingFunction, 266, kFirst) \
  CALL(SetDeterministicCompute, 273, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_OpenVINO_V2, 275, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_VitisAI, 276, kFirst) \
  CALL(AddExternalInitializersFromFilesInMemory, 279, kFirst) \
  CALL(RunOptionsAddActiveLoraAdapter, 283, kFirst) \
  CALL(SetEpDynamicOptions, 284, kFirst) \
  CALL(SessionOptionsSetLoadCancellationFlag, 293, kFirst) \
  CALL(SessionOptionsAppendExecutionProvider_V2, 304, kFirst) \
  CALL(SessionOptionsSetEpSelectionPolicy, 305, kFirst) \
  CALL(SessionOptionsSetEpSelectionPolicyDelegate, 306, kFirst) \
  CALL(GetTensorSizeInBytes, 318, kFirst) \
  CALL(GetRunConfigEntry, 373, kFirstWithoutStatus) \
  CALL(GetTensorData, 378, kFirst) \
  CALL(GetSessionOptionsConfigEntries, 379, kFirst) \
  CALL(SessionGetMemoryInfoForInputs, 380, kFirst) \
  CALL(SessionGetMemoryInfoForOutputs, 381, kFirst) \
  CALL(SessionGetEpDeviceForInputs, 382, kFirst) \
  CALL(CopyTensors, 386, kCopiedValues) \
  CALL(SessionGetEpDeviceForOutputs, 396, kFirst) \
  CALL(Session_GetEpGraphAssignmentInfo, 407, kFirst) \
  CALL(RunOptionsSetSyncStream, 413, kFirstWithoutStatus) \
  CALL(GetTensorElementTypeAndShapeDataReference, 414, kFirst)
// clang-format on

namespace tenure::engines::onnxruntime {

// Which arguments are objects. `kRefuse` makes the status of a refused call.
template <intptr_t (*kRefuse)()>
struct Signatures {
  static constexpr hook::Signature kFirst{hook::kArguments<0>, kRefuse};
  static constexpr hook::Signature kFirstWithoutStatus{hook::kArguments<0>};
  static constexpr hook::Signature kThird{hook::kArguments<2>, kRefuse};
  static constexpr hook::Signature kFirstAndThird{hook::kArguments<0, 2>, kRefuse};
  static constexpr hook::Signature kFirstThree{hook::kArguments<0, 1, 2>, kRefuse};
  static constexpr hook::Signature kValuesFirst{.objects = 0, .failure = kRefuse, .lists = {{{0, 1}}}};
  static constexpr hook::Signature kObjectAndValues{.failure = kRefuse, .lists = {{{2, 3}}}};
  static constexpr hook::Signature kOperatorValues{.objects = 0, .failure = kRefuse, .lists = {{{2, 3}, {4, 5}}}};
  static constexpr hook::Signature kCopiedValues{.objects = 0, .failure = kRefuse, .lists = {{{1, 4}, {2, 4}}}};
};

}  // namespace tenure::engines::onnxruntime
