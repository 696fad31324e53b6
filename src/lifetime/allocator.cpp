#include "lifetime/allocator.hpp"

#include <atomic>
#include <cstdlib>

#include "base/system.hpp"
#include "base/text.hpp"

namespace tenure::lifetime {
namespace {

// Aligns inside a larger block, since glibc's aligned calls bypass its thread cache and cannot zero lazily.
class Malloc final : public Allocator {
 public:
  void* allocate(uint64_t bytes, uint64_t alignment, uint32_t flags) override {
    void* whole = flags & TENURE_ZEROED ? std::calloc(1, bytes + alignment) : std::malloc(bytes + alignment);
    if (!whole) return nullptr;
    auto* block = reinterpret_cast<void**>((reinterpret_cast<uintptr_t>(whole) + alignment) & ~(alignment - 1));
    block[-1] = whole;
    return static_cast<void*>(block);
  }
  void deallocate(void* block, uint64_t) noexcept override { std::free(static_cast<void**>(block)[-1]); }
  void trim() noexcept override { system::trim_malloc(); }
};

constinit Malloc plain_malloc;
constinit std::atomic<Allocator*> allocators[kSpaceCount] = {&plain_malloc};
constinit std::atomic<Allocator& (*)(Space)> provider;

}  // namespace

void set_allocator(Space space, Allocator& allocator) { allocators[index_of(space)] = &allocator; }

void set_allocator_provider(Allocator& (*provide)(Space)) { provider = provide; }

Allocator& allocator_for(Space space) {
  if (Allocator* known = allocators[index_of(space)]) return *known;
  const auto provide = provider.load();
  if (!provide) fail(TENURE_UNAVAILABLE, strf("there is no allocator for {} memory", name_of(space)));
  Allocator& provided = provide(space);
  set_allocator(space, provided);
  return provided;
}

void trim(Space space) {
  Allocator* allocator = allocators[index_of(space)];
  if (allocator) allocator->trim();
  if (space == Space::kHost && allocator != &plain_malloc) plain_malloc.trim();
}

uint64_t cached_bytes(Space space) {
  const Allocator* allocator = allocators[index_of(space)];
  return allocator ? allocator->cached_bytes() : 0;
}

std::optional<uint64_t> free_bytes(Space space) {
  const Allocator* allocator = allocators[index_of(space)];
  return allocator ? allocator->free_bytes() : std::nullopt;
}

}  // namespace tenure::lifetime
