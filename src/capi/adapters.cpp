// The calls of adapters.h.
#include "tenure/adapters.h"

#include "adapters/function_pairs.hpp"
#include "adapters/onnxruntime.hpp"
#include "adapters/refusal.hpp"
#include "base/text.hpp"
#include "capi/adapters.hpp"
#include "capi/boundary.hpp"
#include "capi/process_recorder.hpp"
#include "pool/misuse.hpp"
#include "record/adapter_types.hpp"

namespace tenure::capi {
namespace {

using adapters::Heap;

constinit std::atomic<Heap*> torch_cuda_heap = nullptr;

void start_adapters() {
  [[maybe_unused]] static const bool started = [] {
    if (!tenure_process_scope()) throw std::bad_alloc();
    adapters::start(process_recorder());
    return true;
  }();
}

template <class Install>
tenure_status installing(Install install) noexcept {
  return guarded([&] {
    start_adapters();
    install();
  });
}

bool pool_all(StackId (*locate)()) {
  return installing([&] {
           adapters::locate_refusals_with(locate);
           adapters::pool_pairs_when_loaded();
         }) == TENURE_OK;
}

void* allocate_on_device(size_t bytes, int device, void* stream) {
  if (device < 0 || device >= TENURE_MAX_DEVICES) lifetime::fail(TENURE_INVALID_ARGUMENT, strf("no cuda:{}", device));
  start_adapters();
  Heap* heap = torch_cuda_heap;
  if (!heap) {
    Heap* const first = &Heap::of(record::kTorchBlocks, lifetime::process_scope());
    if (torch_cuda_heap.compare_exchange_strong(heap, first)) heap = first;
  }
  const lifetime::Space space = lifetime::cuda_space(static_cast<unsigned>(device));
  return heap->allocate(space, bytes, false,
                        backend::Stream{&buffer::device_of(space), static_cast<backend::cuda::StreamHandle>(stream)});
}

}  // namespace
}  // namespace tenure::capi

using namespace tenure;
using namespace tenure::capi;

tenure_status tenure_pool_onnxruntime(tenure_handle scope, const OrtApiBase* api_base, OrtSessionOptions* options) {
  return installing([&] {
    if (!options) refuse_null("the session options");
    adapters::pool_onnxruntime(handle_of(scope), reinterpret_cast<const adapters::ort::ApiBase*>(api_base), options);
  });
}

tenure_status tenure_pool_llama(tenure_handle scope) {
  return installing([&] { adapters::pool_llama(handle_of(scope)); });
}

tenure_status tenure_pool_torch(tenure_handle scope) {
  return installing([&] { adapters::pool_torch(handle_of(scope)); });
}

tenure_status tenure_pool_torch_cuda(tenure_handle scope) {
  return installing([&] {
    Heap& heap = Heap::of(record::kTorchBlocks, handle_of(scope));
    buffer::device_of(lifetime::cuda_space(0));
    torch_cuda_heap = &heap;
  });
}

void* tenure_torch_cuda_alloc(size_t bytes, int device, void* stream) {
  if (!bytes) return nullptr;
  return adapters::or_raise([&] { return allocate_on_device(bytes, device, stream); }, adapters::throw_in_host);
}

void tenure_torch_cuda_free(void* block, size_t, int, void* stream) {
  if (block && !Heap::free(block, stream))
    pool::complain("tenure_torch_cuda_free ignored a pointer that is not its own");
}

void tenure_torch_cuda_record_stream(void* block, void* stream) {
  // PyTorch also records tensors over memory that it only borrows.
  if (guarded([&] { Heap::record_stream(block, stream); }) != TENURE_OK) pool::complain(tenure_last_error());
}

// For libtenure-onnxruntime.so alone.
extern "C" TENURE_API void* tenure_private_register_custom_ops(void* options, const void* api_base) {
  const auto* base = static_cast<const adapters::ort::ApiBase*>(api_base);
  if (guarded(start_adapters) == TENURE_OK) return adapters::pool_onnxruntime_from_options(base, options);
  const adapters::ort::Api api{static_cast<void* const*>(base->get_api(1)), 1};
  return api.CreateStatus(adapters::ort::kFail, tenure_last_error());
}

const AgentAdapters* tenure_private_adapters(const char* version) {
  using namespace adapters;
  static constexpr AgentAdapters kTable{pool_all,           allocate_for_llama, free_for_llama,
                                        allocate_for_torch, free_for_torch,     prepare_session,
                                        refuse_model,       forget_environment, yield_environment};
  if (std::strcmp(version, TENURE_VERSION) != 0) return nullptr;
  rely_on_agent();
  return &kTable;
}
