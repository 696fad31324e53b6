#include "hook/diverted_frees.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>

#include "hook/frees.hpp"
#include "hook/symbols.hpp"

namespace tenure::hook {
namespace {

// `free` may be called under any lock, so the search takes none. Such blocks are few: one or two for a model.
constinit std::array<std::atomic<void*>, 256> diverted{};
constinit std::atomic<size_t> places_used = 0;
constinit std::atomic<bool (*)(void*) noexcept> receiver = nullptr;

}  // namespace

void start_diverting_frees(bool (*release)(void*) noexcept) {
  if (is_ours(real_dlsym()(RTLD_DEFAULT, "free"))) receiver = release;
}

bool divert_free(void* block) noexcept {
  if (!receiver) return false;
  for (size_t place = 0; place < diverted.size(); ++place) {
    if (void* none = nullptr; diverted[place] || !diverted[place].compare_exchange_strong(none, block)) continue;
    size_t used = places_used;
    while (used <= place && !places_used.compare_exchange_weak(used, place + 1)) {
    }
    follow_free(block, +1);
    if (followed_blocks.may_hold(block)) return true;
    diverted[place] = nullptr;  // frees are not followed
    return false;
  }
  return false;
}

bool end_diversion(void* block) noexcept {
  for (size_t place = 0; block && place < places_used; ++place) {
    if (diverted[place] != block) continue;
    diverted[place] = nullptr;
    follow_free(block, -1);
    return true;
  }
  return false;
}

bool release_if_diverted(void* block) noexcept { return end_diversion(block) && receiver.load()(block); }

}  // namespace tenure::hook
