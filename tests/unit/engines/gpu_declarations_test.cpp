#include <cuda.h>
#include <gtest/gtest.h>
#include <llama.h>
#include <vulkan/vulkan_core.h>

#include "engines/cuda/abi.hpp"
#include "engines/llama/abi.hpp"
#include "engines/vulkan/abi.hpp"

namespace tenure::engines {
namespace {

#define SAME_PLACE(ours, our_field, theirs, their_field) \
  EXPECT_EQ(offsetof(ours, our_field), offsetof(theirs, their_field))

TEST(Declarations, VulkanMatchesItsHeader) {
  using namespace vulkan;
  EXPECT_EQ(kOutOfHostMemory, VK_ERROR_OUT_OF_HOST_MEMORY);
  EXPECT_EQ(kOutOfDeviceMemory, VK_ERROR_OUT_OF_DEVICE_MEMORY);
  EXPECT_EQ(kInitializationFailed, VK_ERROR_INITIALIZATION_FAILED);
  EXPECT_EQ(kTooManyObjects, VK_ERROR_TOO_MANY_OBJECTS);
  EXPECT_EQ(kIntegratedGpu, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
  EXPECT_EQ(kSoftwareGpu, VK_PHYSICAL_DEVICE_TYPE_CPU);
  EXPECT_EQ(kDeviceLocalHeap, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT);
  EXPECT_EQ(kImportOfDescriptor, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);
  EXPECT_EQ(kImportOfHostPointer, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
  EXPECT_EQ(kHeapBudgets, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
  EXPECT_EQ(sizeof(DeviceProperties), sizeof(VkPhysicalDeviceProperties));
  EXPECT_EQ(sizeof(MemoryProperties), sizeof(VkPhysicalDeviceMemoryProperties));
  SAME_PLACE(Link, next, VkBaseInStructure, pNext);
  SAME_PLACE(AllocateInfo, bytes, VkMemoryAllocateInfo, allocationSize);
  SAME_PLACE(AllocateInfo, memory_type, VkMemoryAllocateInfo, memoryTypeIndex);
  SAME_PLACE(DeviceProperties, kind, VkPhysicalDeviceProperties, deviceType);
  SAME_PLACE(DeviceProperties, name, VkPhysicalDeviceProperties, deviceName);
  SAME_PLACE(MemoryProperties, types[1].heap, VkPhysicalDeviceMemoryProperties, memoryTypes[1].heapIndex);
  SAME_PLACE(MemoryProperties, heap_count, VkPhysicalDeviceMemoryProperties, memoryHeapCount);
  SAME_PLACE(MemoryProperties, heaps[1].flags, VkPhysicalDeviceMemoryProperties, memoryHeaps[1].flags);
  SAME_PLACE(ExtendedMemoryProperties, memory, VkPhysicalDeviceMemoryProperties2, memoryProperties);
  SAME_PLACE(HeapBudgets, budgets, VkPhysicalDeviceMemoryBudgetPropertiesEXT, heapBudget);
  SAME_PLACE(HeapBudgets, usage, VkPhysicalDeviceMemoryBudgetPropertiesEXT, heapUsage);
}

TEST(Declarations, CudasPoolsAndArraysMatchItsHeader) {
  using namespace cuda;
  EXPECT_EQ(kPoolAttribute, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);
  EXPECT_EQ(kPoolThresholdAttribute, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  EXPECT_EQ(kPoolReservedAttribute, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
  EXPECT_EQ(kLayeredArray, CUDA_ARRAY3D_LAYERED);
  EXPECT_EQ(kCubemapArray, CUDA_ARRAY3D_CUBEMAP);
  EXPECT_EQ(kArrayWithoutMemory, CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING);
  SAME_PLACE(PlaneShape, format, CUDA_ARRAY_DESCRIPTOR, Format);
  SAME_PLACE(PlaneShape, channels, CUDA_ARRAY_DESCRIPTOR, NumChannels);
  SAME_PLACE(VolumeShape, format, CUDA_ARRAY3D_DESCRIPTOR, Format);
  SAME_PLACE(VolumeShape, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
  const std::pair<unsigned, unsigned> samples[] = {
      {CU_AD_FORMAT_SIGNED_INT16, 16}, {CU_AD_FORMAT_HALF, 16},          {CU_AD_FORMAT_BC1_UNORM_SRGB, 4},
      {CU_AD_FORMAT_BC3_UNORM, 8},     {CU_AD_FORMAT_BC4_SNORM, 4},      {CU_AD_FORMAT_BC7_UNORM_SRGB, 8},
      {CU_AD_FORMAT_NV12, 12},         {CU_AD_FORMAT_SNORM_INT16X4, 16}, {CU_AD_FORMAT_UNORM_INT8X4, 8}};
  for (const auto& [format, bits] : samples) {
    unsigned found = 0;
    for (const FormatRange& range : kFormats) found += format >= range.first && format <= range.last ? range.bits : 0;
    EXPECT_EQ(found, bits) << format;
  }
}

TEST(Declarations, LlamasContextBeginsWithItsCounts) {
  SAME_PLACE(llama::ContextCounts, tokens, llama_context_params, n_ctx);
  SAME_PLACE(llama::ContextCounts, batch, llama_context_params, n_batch);
  SAME_PLACE(llama::ContextCounts, micro_batch, llama_context_params, n_ubatch);
}

}  // namespace
}  // namespace tenure::engines
