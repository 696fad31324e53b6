/* Usage: vulkan_client leak|fixed|abandon|budget. It allocates on the first device, directly and through its table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

enum { kRounds = 40, kMiB = 1 << 20 };

static VkDevice device;
static VkDeviceMemory kept[2 * kRounds];

static void check(VkResult result) {
  if (result) exit(1);
}

static VkMemoryAllocateInfo request(VkDeviceSize bytes) {
  return (VkMemoryAllocateInfo){.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = bytes};
}

static void fill(VkDeviceMemory memory, size_t bytes) {
  void* data = NULL;
  check(vkMapMemory(device, memory, 0, bytes, 0, &data));
  memset(data, 1, bytes);
  vkUnmapMemory(device, memory);
}

static int try_budget(VkPhysicalDevice gpu) {
  VkPhysicalDeviceMemoryProperties plain;
  VkPhysicalDeviceMemoryProperties2 extended = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  vkGetPhysicalDeviceMemoryProperties(gpu, &plain);
  vkGetPhysicalDeviceMemoryProperties2(gpu, &extended);
  printf("%zu %zu", (size_t)plain.memoryHeaps[0].size, (size_t)extended.memoryProperties.memoryHeaps[0].size);
  const VkMemoryAllocateInfo large = request((VkDeviceSize)6 * kMiB);
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (attempt == 2) vkFreeMemory(device, kept[0], NULL);
    printf(" %d", vkAllocateMemory(device, &large, NULL, &kept[attempt]));
  }
  return puts("") < 0;
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const VkApplicationInfo program = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &program};
  VkInstance instance;
  check(vkCreateInstance(&settings, NULL, &instance));
  VkPhysicalDevice gpu;
  uint32_t gpus = 1;
  if (vkEnumeratePhysicalDevices(instance, &gpus, &gpu) < 0 || !gpus) return 1;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
  const VkDeviceCreateInfo wanted = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  check(vkCreateDevice(gpu, &wanted, NULL, &device));
  if (!strcmp(arguments[1], "budget")) return try_budget(gpu);

  const PFN_vkGetDeviceProcAddr find = (PFN_vkGetDeviceProcAddr)vkGetInstanceProcAddr(instance, "vkGetDeviceProcAddr");
  const PFN_vkAllocateMemory allocate = (PFN_vkAllocateMemory)find(device, "vkAllocateMemory");
  const PFN_vkFreeMemory release = (PFN_vkFreeMemory)find(device, "vkFreeMemory");
  const VkMemoryAllocateInfo small = request(kMiB + 100), large = request((VkDeviceSize)2 * kMiB);
  if (!strcmp(arguments[1], "abandon")) {
    check(allocate(device, &large, NULL, &kept[0]));
    vkDestroyDevice(device, NULL);
    return usleep(300000);
  }
  for (VkDeviceMemory* next = kept; next < kept + (size_t)2 * kRounds; next += 2) {
    check(vkAllocateMemory(device, &small, NULL, &next[0])); /* linked */
    check(allocate(device, &large, NULL, &next[1]));         /* looked up */
    fill(next[0], small.allocationSize);
    fill(next[1], large.allocationSize);
    usleep(90000);
    if (!strcmp(arguments[1], "leak")) continue;
    release(device, next[0], NULL);
    vkFreeMemory(device, next[1], NULL);
  }
  const VkMemoryAllocateInfo endless = request((VkDeviceSize)1 << 50);
  VkDeviceMemory none;
  if (!strcmp(arguments[1], "leak")) printf("%d\n", allocate(device, &endless, NULL, &none) < 0); /* refused */
  return usleep(600000);
}
