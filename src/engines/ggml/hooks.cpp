#include "engines/ggml/hooks.hpp"

#include <utility>

#include "engines/ggml/descriptor.hpp"
#include "engines/ggml/pooling.hpp"
#include "engines/hooking.hpp"

namespace tenure::engines::ggml {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local int64_t thread_bytes = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local Call* innermost = nullptr;
constinit std::atomic<const Type*> latest_blocks = &kPoolBlocks;

void* allocate(void* (*original)(size_t), size_t bytes, hook::Caller caller) {
  void* block = pools() ? Call::allocate(original, bytes, caller.return_address) : original(bytes);
  if (block) thread_bytes += static_cast<int64_t>(bytes);
  return block;
}

void release(void (*original)(void*, size_t), void* block, size_t bytes) {
  if (block) thread_bytes -= static_cast<int64_t>(bytes);
  pools() ? pools()->of_ggml->free(original, block, bytes) : original(block, bytes);
}

}  // namespace

Call::Call(const Type& blocks, OnRefusal on_refusal)
    : blocks_(blocks), on_refusal_(on_refusal), outer_(std::exchange(innermost, this)), bytes_before_(thread_bytes) {
  if (latest_blocks.load(std::memory_order_relaxed) != &blocks) latest_blocks = &blocks;
}

Call::~Call() {
  innermost = outer_;
  if (outer_) outer_->refused_ |= refused_;
}

int64_t Call::change() const { return thread_bytes - bytes_before_; }

void* Call::allocate(void* (*original)(size_t), size_t bytes, const void* caller) {
  Call* call = innermost;
  void* block = pools()->of_ggml->allocate(original, bytes, caller, call ? call->blocks_ : *latest_blocks);
  if (block || !bytes || !call) return block;
  call->refused_ = true;
  return call->on_refusal_ == OnRefusal::kOwnMemory ? original(bytes) : nullptr;
}

TENURE_DEFINE_ENTRIES(TENURE_GGML_ENTRIES, 0)

}  // namespace tenure::engines::ggml
