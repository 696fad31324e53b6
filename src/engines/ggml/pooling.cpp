#include "engines/ggml/pooling.hpp"

#include <dlfcn.h>

#include <cstdio>

#include "base/modules.hpp"
#include "engines/function_pair.hpp"
#include "engines/ggml/descriptor.hpp"
#include "engines/pools.hpp"
#include "pool/misuse.hpp"

namespace tenure::engines::ggml {
namespace {

constinit FunctionPair pair({"libggml-base", "ggml_aligned_malloc", "ggml_aligned_free"});
constinit std::atomic<const Type*> named_blocks = &kPoolBlocks;

bool survives_refusal(size_t bytes, const void* caller, bool is_ggmls_own) {
  // The only small blocks that other modules take are thread pools, which are used unchecked.
  if (!is_ggmls_own) return bytes >= kMiB;
  Dl_info place{};
  return !dladdr(caller, &place) || !place.dli_sname || std::string_view(place.dli_sname) != "ggml_init";
}

void say_what_stays_outside(const Type& blocks) {
  char text[160];
  std::snprintf(text, sizeof text,
                "%s's mapped weights and its tensor descriptions are outside the pool and its budgets.", blocks.engine);
  heap::notice(text);
}

void* allocate(void* (*original)(size_t), size_t bytes, const void* caller, const Type& blocks) noexcept {
  heap::Heap* heap = bytes ? pair.heap(blocks) : nullptr;
  if (!heap) return original(bytes);
  const bool is_ggmls_own = module_name_at(caller) == module_name_at(reinterpret_cast<void*>(original));
  if (!survives_refusal(bytes, caller, is_ggmls_own)) return original(bytes);
  say_what_stays_outside(blocks);
  try {
    void* block = is_ggmls_own ? FunctionPair::allocate(*heap, bytes, /*long_lived=*/true)
                               : pair.allocate_for_other_module(*heap, bytes, /*long_lived=*/true);
    return block ? block : original(bytes);
  } catch (const lifetime::Failure& refusal) {
    // The engine can only say that it got nothing.
    const std::string_view report = refusal.what();
    pool::complain(report.substr(0, report.find('\n')));
    return nullptr;
  }
}

void release(void (*original)(void*, size_t), void* block, size_t bytes) noexcept {
  if (!pair.free(block)) original(block, bytes);
}

void* redirected_allocate(size_t bytes) {
  return allocate(pair.original_allocate<void*(size_t)>(), bytes, __builtin_return_address(0), *named_blocks);
}

void redirected_release(void* block, size_t bytes) { release(pair.original_free<void(void*, size_t)>(), block, bytes); }

}  // namespace

constinit const Pooling kPooling{allocate, release};

void put_on_pool(const Type& blocks, lifetime::Handle scope) {
  named_blocks = &blocks;
  pair.put_on_pool(blocks, scope, reinterpret_cast<void*>(redirected_allocate),
                   reinterpret_cast<void*>(redirected_release));
}

}  // namespace tenure::engines::ggml
