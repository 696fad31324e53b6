#include "engines/onnxruntime/pooling_allocator.hpp"

#include <memory>
#include <unordered_map>
#include <utility>

#include "engines/onnxruntime/pooling_threads.hpp"
#include "hook/attempt.hpp"
#include "hook/refusal.hpp"

namespace tenure::engines::onnxruntime {
namespace {

using Tally = std::unordered_map<void*, size_t>;
[[gnu::tls_model("initial-exec")]] constinit thread_local Tally* tally = nullptr;

[[gnu::noinline]] void leave_out_of_tally(void* block) { tally->erase(block); }

// A null would crash the engine, which turns an exception into its own error.
[[gnu::noinline]] void* take_block_slowly(Allocator* self, size_t bytes) {
  if (!bytes) return nullptr;
  const PoolAllocator& allocator = *static_cast<PoolAllocator*>(self);
  const auto* engine = reinterpret_cast<const void*>(allocator.fallback.allocate);
  note_request(engine, bytes);
  hook::Message message;
  bool is_refused = false;
  try {
    void* block = allocator.heap.allocate(lifetime::Space::kHost, bytes);
    if (tally) hook::attempt([&] { (*tally)[block] = bytes; });
    return block;
  } catch (const std::exception& error) {
    hook::describe(error, message);
    const bool is_refusal = heap::is_over_budget(error);
    const bool is_lent = is_refusal && is_in_parallel_loop(engine, bytes);
    if (is_lent) {
      heap::notice(
          "ONNX Runtime cannot take a refusal inside a parallel loop, so it was lent that memory outside the budget.");
    }
    is_refused = is_refusal && !is_lent;
  }
  if (!is_refused) return allocator.fallback.allocate(&allocator.fallback, bytes);
  hook::throw_in_host(message);
}

[[gnu::hot, gnu::aligned(64)]] void* take_block(Allocator* self, size_t bytes) {
  void* block =
      bytes && !may_be_worker && !tally ? static_cast<PoolAllocator*>(self)->heap.try_allocate(bytes) : nullptr;
  return block ? block : take_block_slowly(self, bytes);
}

[[gnu::hot, gnu::aligned(64)]] void give_block(Allocator* self, void* block) {
  if (tally) [[unlikely]]
    leave_out_of_tally(block);
  if (heap::Heap::free(block)) return;
  Allocator& fallback = static_cast<PoolAllocator*>(self)->fallback;
  fallback.free(&fallback, block);
}

const OrtMemoryInfo* memory_of(const Allocator* self) { return static_cast<const PoolAllocator*>(self)->memory; }

}  // namespace

PoolAllocator::PoolAllocator(heap::Heap& source, const OrtMemoryInfo* description, Allocator& engines_own)
    : Allocator{1, take_block, give_block, memory_of}, heap(source), memory(description), fallback(engines_own) {}

void start_tally() noexcept {
  if (!tally) hook::attempt([] { tally = std::make_unique<Tally>().release(); });
}

uint64_t end_tally() noexcept {
  const std::unique_ptr<Tally> ended(std::exchange(tally, nullptr));
  if (!ended) return 0;
  uint64_t total = 0;
  for (const auto& [block, bytes] : *ended) total += bytes;
  return total;
}

}  // namespace tenure::engines::onnxruntime
