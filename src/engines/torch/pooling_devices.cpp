// PyTorch's pluggable allocator for GPUs.
#include <cstddef>

#include "backend/cuda_backends.hpp"
#include "base/text.hpp"
#include "engines/torch/abi.hpp"
#include "engines/torch/descriptor.hpp"
#include "engines/torch/pooling.hpp"
#include "heap/heap.hpp"
#include "hook/imports.hpp"
#include "hook/refusal.hpp"
#include "pool/pools.hpp"

namespace tenure::engines::torch {
namespace {

using heap::Heap;

struct Gauge {
  std::atomic<uint64_t> now = 0;
  std::atomic<uint64_t> peak = 0;

  void reach(uint64_t bytes) {
    for (uint64_t known = peak; bytes > known && !peak.compare_exchange_weak(known, bytes);) {
    }
  }
};

constinit heap::NamedHeap device_heap;
constinit Gauge allocated[TENURE_MAX_DEVICES];

bool is_device(int device) { return device >= 0 && device < TENURE_MAX_DEVICES; }

// The Itanium ABI's type_info of a class with one base. A handler knows it by its name.
struct DerivedType {
  const void* virtual_table;
  const char* name;
  const void* base;
};

// c10::OutOfMemoryError is a c10::Error and nothing more. So libc10 and the host's C++ runtime make one of those, and
// it is thrown under the other name. It returns if they cannot.
void throw_out_of_memory(const char* message) {
  const std::vector<std::string> libraries = hook::libraries_named("libc10.so");
  if (libraries.empty()) return;
  const auto find = [&]<class Kind>(const char* symbol, Kind*& out) {
    return (out = reinterpret_cast<Kind*>(hook::symbol_in(libraries.front().c_str(), symbol))) != nullptr;
  };
  const DerivedType* error_type = nullptr;
  void (*make_error)(void*, SourceLocation, void* text) = nullptr;
  void (*make_text)(void*, const char*, const void* allocator) = nullptr;
  void (*destroy_text)(void*) = nullptr;
  void* (*allocate_exception)(size_t) = nullptr;
  void (*throw_exception)(void*, const DerivedType*, void (*)(void*)) = nullptr;
  if (!find("_ZTIN3c105ErrorE", error_type) ||
      !find("_ZN3c105ErrorC1ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", make_error) ||
      !find("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1EPKcRKS3_", make_text) ||
      !find("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED1Ev", destroy_text) ||
      !find("__cxa_allocate_exception", allocate_exception) || !find("__cxa_throw", throw_exception)) {
    return;
  }
  static const DerivedType kType{error_type->virtual_table, "N3c1016OutOfMemoryErrorE", error_type};
  alignas(std::max_align_t) char text[kRoomForObject];
  const char allocator = 0;
  make_text(text, message, &allocator);
  void* error = allocate_exception(kRoomForObject);
  make_error(error, {"tenure_torch_cuda_alloc", "tenure", 0}, text);
  destroy_text(text);
  // The destructor is its first virtual function.
  throw_exception(error, &kType, **static_cast<void (***)(void*)>(error));
}

void* take(size_t bytes, int device, void* stream) {
  if (!is_device(device)) lifetime::fail(TENURE_INVALID_ARGUMENT, strf("no cuda:{}", device));
  Heap* heap = device_heap.get();
  if (!heap) {
    static Heap& process_heap = []() -> Heap& {
      backend::map_only_among_peers();
      return Heap::of(kPoolBlocks.name, lifetime::process_scope());
    }();
    heap = &process_heap;
  }
  const lifetime::Space space = lifetime::cuda_space(static_cast<unsigned>(device));
  const backend::Stream queue{&buffer::device_of(space), static_cast<backend::cuda::StreamHandle>(stream)};
  void* block = heap->allocate(space, bytes, false, queue);
  allocated[device].reach(allocated[device].now += bytes);
  return block;
}

}  // namespace

void put_devices_on_pool(lifetime::Handle scope) {
  Heap& heap = Heap::of(kPoolBlocks.name, scope);
  buffer::device_of(lifetime::cuda_space(0));
  backend::map_only_among_peers();
  for (int device = 0; device < backend::CudaDevice::count(); ++device) {
    const pool::Pool* pool = pool::find_pool(backend::Space::cuda(device));
    if (!pool || !pool->traits().mapped || backend::has_only_peers(backend::CudaDevice::get(device))) continue;
    lifetime::fail(TENURE_UNAVAILABLE,
                   strf("PyTorch could not copy between devices: cuda:{} is no peer of all others, and its pool maps "
                        "memory already. Make this call before tenure first uses a device",
                        device));
  }
  device_heap.set(&heap);
}

void* allocate_on_device(size_t bytes, int device, void* stream, void (*start)()) {
  hook::Message message;
  bool is_exhaustion = false;
  try {
    start();
    return take(bytes, device, stream);
  } catch (const std::exception& error) {
    const auto* failure = dynamic_cast<const lifetime::Failure*>(&error);
    is_exhaustion = failure && (failure->status == TENURE_OVER_BUDGET || failure->status == TENURE_OUT_OF_MEMORY);
    // Libraries that look for a batch size know a refusal by PyTorch's own first words.
    std::snprintf(message, sizeof message, "%stenure: %s", is_exhaustion ? "CUDA out of memory. " : "", error.what());
  }
  if (is_exhaustion) throw_out_of_memory(message);
  hook::throw_in_host(message);
}

bool free_on_device(void* block, size_t bytes, int device, void* stream) noexcept {
  if (!Heap::free(block, stream)) return false;
  if (is_device(device)) allocated[device].now -= std::min<uint64_t>(bytes, allocated[device].now);
  return true;
}

DeviceFigures figures_of_device(int device, bool resets_peak) {
  if (!is_device(device)) return {};
  if (resets_peak) allocated[device].peak = allocated[device].now.load();
  const pool::Pool* pool = pool::find_pool(backend::Space::cuda(device));
  const pool::Usage usage = pool ? pool->usage() : pool::Usage();
  return {allocated[device].now, allocated[device].peak, usage.held_bytes, usage.peak_held_bytes};
}

void empty_device_caches() {
  for (int device = 0; device < TENURE_MAX_DEVICES; ++device) {
    pool::Pool* pool = pool::find_pool(backend::Space::cuda(device));
    if (!pool) continue;
    pool->wait_for_streams();
    pool->trim();
  }
}

}  // namespace tenure::engines::torch
