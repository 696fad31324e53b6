#include "engines/torch/device_tensors.hpp"

#include <map>

#include "engines/cuda/allocations.hpp"
#include "engines/torch/descriptor.hpp"

namespace tenure::engines::torch {
namespace {

class Caches final : public hook::DeviceSource {
 public:
  // `stack` is that of a new tensor.
  void update(CacheFigures figures, std::optional<StackId> stack) {
    const std::lock_guard lock(mutex_);
    Cache& cache = caches_[figures.device];
    if (stack && figures.reserved_bytes > cache.figures.reserved_bytes) cache.grown_at = *stack;
    cache.figures = figures;
    cache.peak_bytes = std::max(cache.peak_bytes, figures.allocated_bytes);
    cache.given_back = cuda::bytes_given_back(figures.device);
  }

  void forget() override {
    const std::lock_guard lock(mutex_);
    caches_.clear();
  }

  void contribute(record::Snapshot& snapshot) override {
    const std::lock_guard lock(mutex_);
    for (const auto& [device, cache] : caches_) {
      const uint64_t used = cache.figures.allocated_bytes;
      // PyTorch says nothing when it empties its cache, so what the driver has got back since is taken to be from that.
      const uint64_t gone = used + cuda::bytes_given_back(device) - cache.given_back;
      const uint64_t idle = cache.figures.reserved_bytes - std::min(cache.figures.reserved_bytes, gone);
      snapshot.rows.push_back({{.subject = record::Subject::kCache,
                                .type = kStorage.name,
                                .space = cuda::device_space(device),
                                .stack = cache.grown_at,
                                .containment = kStorage.containment()},
                               {.count = 1, .bytes = used + idle, .used_bytes = used, .peak_bytes = cache.peak_bytes}});
    }
  }

 private:
  struct Cache {
    CacheFigures figures{};
    StackId grown_at = StackId::kUnknown;
    uint64_t peak_bytes = 0;
    uint64_t given_back = 0;  // when the figures were taken
  };

  std::map<int, Cache> caches_;
};

}  // namespace

void device_tensor_changed(const void* block, int64_t change, CacheFigures cache) {
  std::optional<StackId> stack;
  if (change > 0) {
    stack = here();
    made(hook::as_handle(block), {&kStorage, *stack, static_cast<uint64_t>(change), cuda::device_space(cache.device)});
  } else {
    releasing(hook::as_handle(block));
  }
  source<Caches>().update(cache, stack);
}

void device_tensor_refused(uint64_t bytes, CacheFigures cache) {
  source<Caches>().update(cache, std::nullopt);
  const std::string space = cuda::device_space(cache.device);
  const uint64_t idle = cache.reserved_bytes - std::min(cache.reserved_bytes, cache.allocated_bytes);
  hook::report_incident({.kind = record::kOutOfMemory,
                         .type = kStorage.name,
                         .space = space,
                         .detail = strf("PyTorch had {} in tensors, and {} free inside its cache. These held most.",
                                        format_size(cache.allocated_bytes), format_size(idle)),
                         .bytes = bytes,
                         .stack = here(),
                         .parties = hook::ledger().largest(space, 8, Level::kObject)});
}

}  // namespace tenure::engines::torch
