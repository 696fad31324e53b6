#include <onnxruntime_cxx_api.h>

#include "engine_blocks.hpp"

namespace {

Ort::Env& environment() {
  static Ort::Env only(ORT_LOGGING_LEVEL_FATAL);
  return only;
}

}  // namespace

void put_engine_on_pool(const tenure::Scope& scope) {
  environment();
  Ort::SessionOptions options;
  if (tenure_pool_onnxruntime(scope.handle(), OrtGetApiBase(), options) != TENURE_OK) std::abort();
}

// The one that a new session would get.
std::shared_ptr<void> take_block(size_t bytes) try {
  OrtAllocator* allocator =
      environment().GetSharedAllocator(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault));
  if (!allocator) return nullptr;
  return {allocator->Alloc(allocator, bytes), [allocator](void* block) { allocator->Free(allocator, block); }};
} catch (const std::exception&) {
  return nullptr;
}

void* (*const exported_allocate)(size_t) = nullptr;
void (*const exported_free)(void*, size_t) = nullptr;

bool run_own_scenario(std::string_view) { return false; }
