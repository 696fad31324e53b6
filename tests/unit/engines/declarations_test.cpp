#include <cuda.h>
#include <gtest/gtest.h>
#include <jvmti.h>
#include <llama.h>
#include <onnxruntime_c_api.h>

#include <algorithm>
#include <cstring>

#include "engines/cuda/abi.hpp"
#include "engines/llama/abi.hpp"
#include "engines/llama/calls.hpp"
#include "engines/onnxruntime/abi.hpp"
#include "engines/onnxruntime/guarded_slots.hpp"
#include "runtimes/java/abi.hpp"

namespace tenure {
namespace {

// The declarations pass enums as int, and have no use for noexcept.
template <class T>
struct Plain {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
  requires std::is_enum_v<T>
struct Plain<T*> {
  using Type = int*;
};
template <class Result, class... Parameters>
auto plain(Result (*)(Parameters...)) -> Result (*)(typename Plain<Parameters>::Type...);

TEST(Declarations, OnnxRuntimeSlotsMatchItsHeader) {
  using namespace engines::onnxruntime;
#define CHECK_SLOT(table, name, index, since, signature)                 \
  /* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */ \
  EXPECT_EQ(offsetof(table, name) / sizeof(void*), index) << #name;      \
  EXPECT_TRUE((std::is_same_v<decltype(plain(table{}.name)), std::add_pointer_t<signature>>)) << #name;
  // NOLINTEND(bugprone-macro-parentheses)
  TENURE_ORT_SLOTS(CHECK_SLOT)
  EXPECT_EQ(kNewestKnownVersion, ORT_API_VERSION);
  EXPECT_EQ(offsetof(OrtApiBase, GetVersionString), offsetof(ApiBase, get_version_string));
}

template <class T>
constexpr bool kIsGuarded =
    std::is_same_v<T, OrtValue> || std::is_same_v<T, OrtSession> || std::is_same_v<T, OrtIoBinding> ||
    std::is_same_v<T, OrtRunOptions> || std::is_same_v<T, OrtSessionOptions>;
template <class T>
using Pointee = std::remove_const_t<std::remove_pointer_t<T>>;

template <class Result, class... Parameters>
void expect_signature(const char* name, Result (*)(Parameters...), const hook::Signature& signature) {
  const std::vector<bool> is_object{kIsGuarded<Pointee<Parameters>>...};
  const std::vector<bool> is_list{kIsGuarded<Pointee<Pointee<Parameters>>>...};
  const std::vector<bool> is_number{std::is_integral_v<Parameters>...};
  for (size_t at = 0; at < is_object.size(); ++at) EXPECT_EQ(signature.objects >> at & 1, is_object[at]) << name;
  for (const auto& [objects, length] : signature.lists) {
    EXPECT_TRUE(!length || (is_list.at(objects) && is_number.at(length))) << name;
  }
  EXPECT_EQ(signature.failure != nullptr, (std::is_same_v<Result, OrtStatus*>)) << name;
}

TEST(Declarations, OnnxRuntimeGuardedSlotsMatchItsHeader) {
  using Signatures = engines::onnxruntime::Signatures<hook::fail_with<1>>;
#define CHECK_GUARDED(name, index, signature)                        \
  EXPECT_EQ(offsetof(OrtApi, name) / sizeof(void*), index) << #name; \
  expect_signature(#name, OrtApi{}.name, Signatures::signature);
  TENURE_ORT_GUARDED_SLOTS(CHECK_GUARDED)
}

TEST(Declarations, OnnxRuntimeConstantsMatchItsHeader) {
  using namespace engines::onnxruntime;
  EXPECT_EQ(std::vector({kSequenceValue, kMapValue, kSparseValue, kStringElement, kArenaAllocator, kDefaultMemory}),
            std::vector<int>({ONNX_TYPE_SEQUENCE, ONNX_TYPE_MAP, ONNX_TYPE_SPARSETENSOR,
                              ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, OrtArenaAllocator, OrtMemTypeDefault}));
  EXPECT_EQ(
      std::vector(
          {kCooFormat, kCsrFormat, kBlockFormat, kCooIndices, kCsrInnerIndices, kCsrOuterIndices, kBlockIndices}),
      std::vector<int>({ORT_SPARSE_COO, ORT_SPARSE_CSRC, ORT_SPARSE_BLOCK_SPARSE, ORT_SPARSE_COO_INDICES,
                        ORT_SPARSE_CSR_INNER_INDICES, ORT_SPARSE_CSR_OUTER_INDICES, ORT_SPARSE_BLOCK_SPARSE_INDICES}));
  EXPECT_EQ(kInvalidArgument, ORT_INVALID_ARGUMENT);
  EXPECT_EQ(kElementBits[ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16], 16);
  EXPECT_EQ(kElementBits[ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX128], 128);
  EXPECT_EQ(kElementBits[ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4], 4);
}

TEST(Declarations, LlamaStructsFitWhatIsForwarded) {
  using namespace engines::llama;
  for (const size_t size : {sizeof(llama_model_params), sizeof(llama_context_params), sizeof(llama_batch)}) {
    EXPECT_GT(size, 16U);
    EXPECT_LE(2 * size, sizeof(ByValue));
  }
  EXPECT_EQ(offsetof(llama_batch, pos), kBatchPositionsWord * sizeof(void*));
  EXPECT_EQ(offsetof(llama_perf_context_data, n_reused), kLeastTimingsBytes);
}

TEST(Declarations, CudaConstantsMatchItsHeader) {
  using namespace engines::cuda;
  EXPECT_EQ(kDeviceLocation, CU_MEM_LOCATION_TYPE_DEVICE);
  EXPECT_EQ(kDeviceOrdinalAttribute, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(kPerThreadStreamFlag, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  EXPECT_EQ(kNewestKnownVersion / 1000, CUDA_VERSION / 1000);
}

TEST(Declarations, JvmSlotsMatchTheJdk) {
  using namespace runtimes::java;
#define CHECK_FUNCTION(table, name) EXPECT_EQ(k##name.index, offsetof(table, name) / sizeof(void*)) << #name
  CHECK_FUNCTION(JNIInvokeInterface_, GetEnv);
  CHECK_FUNCTION(JNINativeInterface_, DeleteLocalRef);
  CHECK_FUNCTION(JNINativeInterface_, PushLocalFrame);
  CHECK_FUNCTION(JNINativeInterface_, EnsureLocalCapacity);
  CHECK_FUNCTION(JNINativeInterface_, FindClass);
  CHECK_FUNCTION(JNINativeInterface_, ExceptionClear);
  CHECK_FUNCTION(JNINativeInterface_, PopLocalFrame);
  CHECK_FUNCTION(JNINativeInterface_, GetMethodID);
  CHECK_FUNCTION(JNINativeInterface_, CallObjectMethodA);
  CHECK_FUNCTION(JNINativeInterface_, GetFieldID);
  CHECK_FUNCTION(JNINativeInterface_, GetObjectField);
  CHECK_FUNCTION(JNINativeInterface_, GetStaticFieldID);
  CHECK_FUNCTION(JNINativeInterface_, GetStringLength);
  CHECK_FUNCTION(JNINativeInterface_, GetStringUTFLength);
  CHECK_FUNCTION(JNINativeInterface_, GetStringUTFRegion);
  CHECK_FUNCTION(JNINativeInterface_, ExceptionCheck);
  CHECK_FUNCTION(jvmtiInterface_1_, Deallocate);
  CHECK_FUNCTION(jvmtiInterface_1_, GetClassMethods);
  CHECK_FUNCTION(jvmtiInterface_1_, GetClassLoader);
  CHECK_FUNCTION(jvmtiInterface_1_, GetLoadedClasses);
  CHECK_FUNCTION(jvmtiInterface_1_, SetEventCallbacks);
  CHECK_FUNCTION(jvmtiInterface_1_, GetClassSignature);
  CHECK_FUNCTION(jvmtiInterface_1_, GetSourceFileName);
  CHECK_FUNCTION(jvmtiInterface_1_, GetMethodName);
  CHECK_FUNCTION(jvmtiInterface_1_, GetMethodDeclaringClass);
  CHECK_FUNCTION(jvmtiInterface_1_, GetLineNumberTable);
  CHECK_FUNCTION(jvmtiInterface_1_, GetStackTrace);
  CHECK_FUNCTION(jvmtiInterface_1_, ForceGarbageCollection);
  CHECK_FUNCTION(jvmtiInterface_1_, DisposeEnvironment);
  CHECK_FUNCTION(jvmtiInterface_1_, AddCapabilities);
  CHECK_FUNCTION(JNIInvokeInterface_, DetachCurrentThread);
  CHECK_FUNCTION(JNIInvokeInterface_, AttachCurrentThreadAsDaemon);
  CHECK_FUNCTION(JNINativeInterface_, GetSuperclass);
  CHECK_FUNCTION(JNINativeInterface_, IsSameObject);
  CHECK_FUNCTION(JNINativeInterface_, GetStaticObjectField);
  CHECK_FUNCTION(JNINativeInterface_, IsAssignableFrom);
  CHECK_FUNCTION(JNINativeInterface_, GetObjectClass);
  CHECK_FUNCTION(JNINativeInterface_, NewLocalRef);
  CHECK_FUNCTION(JNINativeInterface_, GetBooleanField);
  CHECK_FUNCTION(JNINativeInterface_, GetIntField);
  CHECK_FUNCTION(JNINativeInterface_, GetLongField);
  CHECK_FUNCTION(JNINativeInterface_, GetArrayLength);
  CHECK_FUNCTION(JNINativeInterface_, GetObjectArrayElement);
  CHECK_FUNCTION(jvmtiInterface_1_, GetClassFields);
  CHECK_FUNCTION(jvmtiInterface_1_, GetImplementedInterfaces);
  CHECK_FUNCTION(jvmtiInterface_1_, GetFieldName);
  CHECK_FUNCTION(jvmtiInterface_1_, GetFieldModifiers);
  CHECK_FUNCTION(jvmtiInterface_1_, GetTag);
  CHECK_FUNCTION(jvmtiInterface_1_, SetTag);
  CHECK_FUNCTION(jvmtiInterface_1_, GetObjectsWithTags);
  CHECK_FUNCTION(jvmtiInterface_1_, FollowReferences);
  CHECK_FUNCTION(jvmtiInterface_1_, IterateThroughHeap);
  EXPECT_EQ(sizeof(HeapCallbacks), sizeof(jvmtiHeapCallbacks));
  EXPECT_EQ(offsetof(HeapCallbacks, primitive_array), offsetof(jvmtiHeapCallbacks, array_primitive_value_callback));
  EXPECT_EQ(offsetof(ReferenceInfo, local.method), offsetof(jvmtiHeapReferenceInfoStackLocal, method));
  EXPECT_EQ(offsetof(Callbacks, vm_death), offsetof(jvmtiEventCallbacks, VMDeath));
  EXPECT_EQ(kSetEventNotificationMode, offsetof(jvmtiInterface_1_, SetEventNotificationMode) / sizeof(void*));
  EXPECT_EQ(offsetof(Callbacks, class_load), offsetof(jvmtiEventCallbacks, ClassLoad));
  EXPECT_EQ(offsetof(Callbacks, class_prepare), offsetof(jvmtiEventCallbacks, ClassPrepare));
  EXPECT_EQ(kClassLoadEvent, JVMTI_EVENT_CLASS_LOAD);
  EXPECT_EQ(kClassPrepareEvent, JVMTI_EVENT_CLASS_PREPARE);
  EXPECT_EQ(kJniVersion, JNI_VERSION_1_6);
  EXPECT_EQ(int{kThreadReference}, int{JVMTI_HEAP_REFERENCE_THREAD});
  EXPECT_EQ(kJvmtiVersion, JVMTI_VERSION_1_2);
  EXPECT_EQ(sizeof(FrameInfo), sizeof(jvmtiFrameInfo));
  EXPECT_EQ(offsetof(LineEntry, line), offsetof(jvmtiLineNumberEntry, line_number));
  jvmtiCapabilities wanted{};
  wanted.can_get_source_file_name = wanted.can_get_line_numbers = 1;
  Capabilities bits{};
  static_assert(sizeof bits == sizeof wanted);
  std::memcpy(&bits, &wanted, sizeof bits);
  EXPECT_TRUE(std::ranges::equal(bits.bits, kSourceFilesAndLines.bits));
}

}  // namespace
}  // namespace tenure
