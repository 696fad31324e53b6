#include "lifetime/sites.hpp"

#include <atomic>

#include "base/modules.hpp"
#include "base/text.hpp"
#include "lifetime/immortal.hpp"

namespace tenure::lifetime {
namespace {

constinit std::atomic<StackTable*> table_in_use{nullptr};

// Each word is the upper bits of a place's hash, and its site. A full table of stacks needs 17 bits.
constexpr uint64_t kSiteMask = (1U << 20) - 1;
constexpr size_t kCacheSize = 8192;
constexpr size_t kProbes = 8;
constinit std::atomic<uint64_t> cache[kCacheSize];

template <class MakeFrame>
[[gnu::noinline]] StackId remember(std::atomic<uint64_t>& slot, uint64_t tag, MakeFrame make_frame) noexcept {
  try {
    const Frame frame = make_frame();
    const StackId site = stack_table().add({&frame, 1});
    slot.store(tag | static_cast<uint32_t>(site), std::memory_order_relaxed);
    return site;
  } catch (const std::exception&) {
    return StackId::kUnknown;
  }
}

template <class MakeFrame>
StackId cached_site(uint64_t hash, MakeFrame make_frame) {
  const uint64_t tag = (hash | (kSiteMask + 1)) & ~kSiteMask;
  for (size_t probe = 0;; ++probe) {
    std::atomic<uint64_t>& slot = cache[(hash + probe) % kCacheSize];
    const uint64_t word = slot.load(std::memory_order_relaxed);
    if ((word & ~kSiteMask) == tag) return static_cast<StackId>(word & kSiteMask);
    if (word == 0 || probe == kProbes) return remember(slot, tag, make_frame);
  }
}

uint64_t word_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

void use_stack_table(StackTable& table) { table_in_use = &table; }

StackTable& stack_table() {
  StackTable* table = table_in_use;
  return table ? *table : immortal<StackTable>();
}

StackId site_at(const char* function, const char* file, uint32_t line) noexcept {
  return cached_site(mix(word_of(file) ^ uint64_t{line} << 44, word_of(function) << 17), [=] {
    return Frame{.function = function ? function : "", .file = file ? file : "", .line = line};
  });
}

StackId site_of_caller(const void* return_address) noexcept {
  // The return address may already belong to the next line.
  const char* call = static_cast<const char*>(return_address) - 1;
  return cached_site(mix(0, word_of(call)), [=]() -> Frame {
    const std::optional<Module> module = module_at(call);
    if (!module) return {.address = word_of(call)};
    return {.module = module->path(), .build_id = module->build_id, .address = word_of(call) - module->load_offset};
  });
}

Frame frame_of(StackId site) {
  if (site == StackId::kUnknown) return {};
  for (const FrameId id : stack_table().frames_of(site)) {
    Frame frame = stack_table().frame(id);
    if (file_name(frame.module).starts_with("libtenure")) continue;
    if (frame.file.empty() && !frame.module.empty()) frame.file = strf("{}+{:#x}", frame.module, frame.address);
    return frame;
  }
  return {};
}

}  // namespace tenure::lifetime
