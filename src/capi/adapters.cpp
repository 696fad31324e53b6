// The calls of adapters.h.
#include "tenure/adapters.h"

#include "capi/boundary.hpp"
#include "capi/process_recorder.hpp"
#include "engines/function_pair.hpp"
#include "engines/ggml/pooling.hpp"
#include "engines/llama/descriptor.hpp"
#include "engines/onnxruntime/pooling.hpp"
#include "engines/pools.hpp"
#include "engines/torch/pooling.hpp"
#include "pool/misuse.hpp"
#include "record/private_interface.hpp"

namespace tenure::capi {
namespace {

void start_heaps() {
  [[maybe_unused]] static const bool started = [] {
    if (!tenure_process_scope()) throw std::bad_alloc();
    heap::start(process_recorder());
    return true;
  }();
}

template <class Install>
tenure_status installing(Install install) noexcept {
  return guarded([&] {
    start_heaps();
    install();
  });
}

bool pool_all(StackId (*locate)()) {
  return installing([&] {
           heap::locate_refusals_with(locate);
           engines::pool_pairs_by_default();
         }) == TENURE_OK;
}

}  // namespace
}  // namespace tenure::capi

using namespace tenure;
using namespace tenure::capi;

tenure_status tenure_pool_onnxruntime(tenure_handle scope, const OrtApiBase* api_base, OrtSessionOptions* options) {
  return installing([&] {
    if (!options) refuse_null("the session options");
    engines::onnxruntime::put_on_pool(handle_of(scope),
                                      reinterpret_cast<const engines::onnxruntime::ApiBase*>(api_base), options);
  });
}

tenure_status tenure_pool_llama(tenure_handle scope) {
  return installing([&] { engines::ggml::put_on_pool(engines::llama::kPoolBlocks, handle_of(scope)); });
}

tenure_status tenure_pool_torch(tenure_handle scope) {
  return installing([&] { engines::torch::put_on_pool(handle_of(scope)); });
}

tenure_status tenure_pool_torch_cuda(tenure_handle scope) {
  return installing([&] { engines::torch::put_devices_on_pool(handle_of(scope)); });
}

void* tenure_torch_cuda_alloc(size_t bytes, int device, void* stream) {
  return bytes ? engines::torch::allocate_on_device(bytes, device, stream, start_heaps) : nullptr;
}

void tenure_torch_cuda_free(void* block, size_t bytes, int device, void* stream) {
  if (block && !engines::torch::free_on_device(block, bytes, device, stream))
    pool::complain("tenure_torch_cuda_free ignored a pointer that is not its own");
}

void tenure_torch_cuda_record_stream(void* block, void* stream) {
  // PyTorch also records tensors over memory that it only borrows.
  if (guarded([&] { heap::Heap::record_stream(block, stream); }) != TENURE_OK) pool::complain(tenure_last_error());
}

// These two are for the Python package alone.
extern "C" TENURE_API void tenure_private_torch_cuda_empty_cache() {
  if (guarded(engines::torch::empty_device_caches) != TENURE_OK) pool::complain(tenure_last_error());
}

extern "C" TENURE_API void tenure_private_torch_cuda_figures(int device, int resets_peak,
                                                             engines::torch::DeviceFigures* figures) {
  guarded([&] { *figures = engines::torch::figures_of_device(device, resets_peak != 0); });
}

// For libtenure-onnxruntime.so alone.
extern "C" TENURE_API void* tenure_private_register_custom_ops(void* options, const void* api_base) {
  return engines::onnxruntime::put_on_pool_by_setting(*static_cast<const engines::onnxruntime::ApiBase*>(api_base),
                                                      static_cast<OrtSessionOptions*>(options), start_heaps);
}

const engines::Pools* tenure_private_adapters(const char* interface) {
#define TENURE_ADDRESS(engine) &engines::engine::kPooling,
  static constexpr engines::Pools kPools{pool_all, engines::divert_frees_with,
                                         [](void* block) noexcept { return heap::Heap::free(block); },
                                         TENURE_POOLED_ENGINES(TENURE_ADDRESS)};
  if (std::strcmp(interface, record::kPrivateInterface) != 0) return nullptr;
  engines::rely_on_agent();
  return &kPools;
}
