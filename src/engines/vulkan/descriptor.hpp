// Vulkan's device memory. The hooks stand in front of the loader, so they see the handles that the program does.
#pragma once

#include "engines/descriptor.hpp"

// clang-format off
#define TENURE_VULKAN_ENTRIES(ENTRY) \
  ENTRY(vkGetInstanceProcAddr, get_procedure, 2) \
  ENTRY(vkGetDeviceProcAddr, get_procedure, 2) \
  ENTRY(vkEnumeratePhysicalDevices, enumerate, 3) \
  ENTRY(vkEnumeratePhysicalDeviceGroups, enumerate, 3) \
  ENTRY(vkDestroyInstance, destroy_instance, 2) \
  ENTRY(vkGetPhysicalDeviceMemoryProperties, get_memory, 2) \
  ENTRY(vkGetPhysicalDeviceMemoryProperties2, get_extended_memory, 2) \
  ENTRY(vkGetPhysicalDeviceMemoryProperties2KHR, get_extended_memory, 2) \
  ENTRY(vkCreateDevice, create_device, 4) \
  ENTRY(vkDestroyDevice, destroy_device, 2) \
  ENTRY(vkAllocateMemory, allocate, 4) \
  ENTRY(vkFreeMemory, release, 3)
// clang-format on

namespace tenure::engines::vulkan {

inline constexpr const char* kName = "Vulkan";

inline constexpr Type kAllocate{"vkAllocateMemory", kName, Level::kDriver};
inline constexpr const Type* kTypes[] = {&kAllocate};

inline constexpr Mark kModules[] = {
    {Text::kModule, "libvulkan*"}, {Text::kModule, "libVkLayer_*"}, {Text::kModule, "libamdvlk*"}};
inline constexpr Mark kBindings[] = {{Text::kNativeFunction, "vk::*"},
                                     {Text::kNativeFile, "*vk_mem_alloc.h"},
                                     {Text::kCSharpFunction, "Silk.NET.Vulkan.*"}};

inline constexpr Advice kAdvice[] = {
    {record::kLeak, nullptr, std::nullopt,
     "Call vkFreeMemory on what this line allocates; destroying a buffer or an image does not free its memory. If an "
     "engine made the call, look for objects of that engine that stay open."},
};

inline constexpr Descriptor kDescriptor{.name = kName,
                                        .types = kTypes,
                                        .modules = kModules,
                                        .bindings = kBindings,
                                        .advice = kAdvice,
                                        .is_driver = true,
                                        .loader = "libvulkan.so"};

}  // namespace tenure::engines::vulkan
