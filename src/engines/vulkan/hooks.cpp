#include <cstring>

#include "base/modules.hpp"
#include "engines/vulkan/descriptor.hpp"
#include "engines/vulkan/devices.hpp"
#include "hook/symbols.hpp"

namespace tenure::engines::vulkan {

std::span<const hook::Entry> entries();

namespace {

constexpr uint32_t kMostGpus = 64;

// Null unless the loader that has `neighbour` exports it.
template <class Signature>
Signature* in_loader(const char* symbol, const void* neighbour) {
  void* function = hook::find_original(symbol, neighbour);
  const bool is_beside = function && module_name_at(function) == module_name_at(neighbour);
  return is_beside ? reinterpret_cast<Signature*>(function) : nullptr;
}

const Link* extension_of(const Link& start, uint32_t type) {
  const Link* link = start.next;
  while (link && link->type != type) link = link->next;
  return link;
}

void* get_procedure(void* (*original)(void*, const char*), void* instance_or_device, const char* name) {
  void* function = original(instance_or_device, name);
  if (!function || !name || hook::is_ours(function)) return function;
  for (const hook::Entry& entry : entries()) {
    if (std::strcmp(name, entry.symbol) != 0) continue;
    runtimes::discover();
    return entry.wrap(function);
  }
  return function;
}

// The program may have asked for groups, or for fewer than there are, so the loader is asked for its own list.
void list_gpus(const void* loader, void* instance) {
  const auto list = in_loader<Result(void*, uint32_t*, void**)>("vkEnumeratePhysicalDevices", loader);
  const auto describe = in_loader<void(void*, DeviceProperties*)>("vkGetPhysicalDeviceProperties", loader);
  const auto measure = in_loader<void(void*, MemoryProperties*)>("vkGetPhysicalDeviceMemoryProperties", loader);
  void* physicals[kMostGpus];
  uint32_t count = kMostGpus;
  if (!list || !describe || !measure || list(instance, &count, physicals) < 0) return;
  for (uint32_t at = 0; at < count; ++at) {
    DeviceProperties properties{};
    describe(physicals[at], &properties);
    Gpu gpu{
        strf("vulkan:{}", at), {properties.name, strnlen(properties.name, sizeof properties.name)}, properties.kind};
    measure(physicals[at], &gpu.memory);
    source<Devices>().listed(instance, physicals[at], std::move(gpu));
  }
}

Result enumerate(Result (*original)(void*, uint32_t*, void*), void* instance, uint32_t* count, void* out) {
  const Result result = original(instance, count, out);
  if (result >= 0 && out) observe([&] { list_gpus(reinterpret_cast<const void*>(original), instance); });
  return result;
}

void destroy_instance(void (*original)(void*, const void*), void* instance, const void* callbacks) {
  observe([&] { source<Devices>().instance_destroyed(instance); });
  original(instance, callbacks);
}

// Engines size themselves by the heaps, so under a budget those shrink to it, each by the same share.
void show_budget(const void* physical, MemoryProperties& memory, HeapBudgets* heaps) {
  const std::optional<Gpu> gpu = source<Devices>().gpu_of(physical);
  const std::optional<Budget> budget = gpu ? source<Devices>().budget_of(gpu->space) : std::nullopt;
  if (!budget || budget->limit_bytes >= gpu->capacity()) return;
  for (uint32_t heap = 0; heap < kMostHeaps; ++heap) {
    if (!gpu->owns_heap(heap)) continue;
    uint64_t& size = memory.heaps[heap].bytes;
    const double share = gpu->has_own_memory() ? 1 : static_cast<double>(size) / static_cast<double>(gpu->capacity());
    const auto share_of = [&](uint64_t bytes) { return static_cast<uint64_t>(share * static_cast<double>(bytes)); };
    size = std::min(size, share_of(budget->limit_bytes));
    if (!heaps) continue;
    // What is free is the difference of the two, and a budget may not exceed its heap.
    heaps->usage[heap] = std::min(heaps->usage[heap], size);
    heaps->budgets[heap] = std::min({heaps->budgets[heap], size, heaps->usage[heap] + share_of(budget->room())});
  }
}

void get_memory(void (*original)(void*, MemoryProperties*), void* physical, MemoryProperties* memory) {
  original(physical, memory);
  if (limits_devices()) observe([&] { show_budget(physical, *memory, nullptr); });
}

void get_extended_memory(void (*original)(void*, ExtendedMemoryProperties*), void* physical,
                         ExtendedMemoryProperties* properties) {
  original(physical, properties);
  if (!limits_devices()) return;
  auto* heaps = reinterpret_cast<HeapBudgets*>(const_cast<Link*>(extension_of(properties->link, kHeapBudgets)));
  observe([&] { show_budget(physical, properties->memory, heaps); });
}

Result create_device(Result (*original)(void*, const void*, const void*, void**), void* physical, const void* settings,
                     const void* callbacks, void** out) {
  const Result result = original(physical, settings, callbacks, out);
  if (result == 0) observe([&] { source<Devices>().opened(*out, physical); });
  return result;
}

void destroy_device(void (*original)(void*, const void*), void* device, const void* callbacks) {
  observe([&] { source<Devices>().closed(device); });
  original(device, callbacks);
}

Result allocate(Result (*original)(void*, const AllocateInfo*, const void*, void**), void* device,
                const AllocateInfo* request, const void* callbacks, void** out) {
  // A software device takes its memory from malloc or mmap.
  const hook::Unsampled counted_exactly;
  std::string space;
  bool is_borrowed = false;
  bool is_over_budget = false;
  observe([&] {
    Devices& devices = source<Devices>();
    space = devices.space_for(device, request->memory_type, DriverCalls::are_for_host());
    if (space.empty()) return notice("A Vulkan device was not seen being opened, so its memory is not counted.");
    is_borrowed = extension_of(request->link, kImportOfDescriptor) || extension_of(request->link, kImportOfHostPointer);
    const std::optional<Budget> full = is_borrowed ? std::nullopt : devices.reserve(space, request->bytes);
    is_over_budget = full.has_value();
    if (full) DriverCalls::refused(kAllocate, space, request->bytes, full->refusal(space, request->bytes));
  });
  if (is_over_budget) return kOutOfDeviceMemory;
  const Result result = original(device, request, callbacks, out);
  if (space.empty()) return result;
  observe([&] {
    if (result == 0) {
      source<Devices>().allocated(device, *out,
                                  {&kAllocate, here(), request->bytes, space, record::Accuracy::kExact, is_borrowed});
      return DriverCalls::served_from(space);
    }
    if (!is_borrowed) source<Devices>().cancel(space, request->bytes);
    if (result == kOutOfDeviceMemory || result == kOutOfHostMemory || result == kTooManyObjects)
      DriverCalls::refused(kAllocate, space, request->bytes, kDriverRefused);
  });
  return result;
}

void release(void (*original)(void*, void*, const void*), void* device, void* memory, const void* callbacks) {
  if (memory) observe([&] { source<Devices>().freed(device, memory); });
  original(device, memory, callbacks);
}

}  // namespace

TENURE_DEFINE_ENTRIES(TENURE_VULKAN_ENTRIES, kInitializationFailed)

}  // namespace tenure::engines::vulkan
