// The places in a program that its calls are charged to.
#include "lifetime/sites.hpp"

#include "base/modules.hpp"
#include "base/native_stack.hpp"
#include "capi/boundary.hpp"
#include "capi/process.hpp"

namespace tenure::capi {
namespace {

constinit lifetime::SiteCache site_cache;

tenure_site issue(StackId stack) {
  const auto site = static_cast<tenure_site>(stack);
  for (tenure_site highest = highest_site; highest < site;) highest_site.compare_exchange_weak(highest, site);
  return site ? site : TENURE_NO_SITE;
}

template <class MakeFrame>
[[gnu::noinline]] StackId learn_site(uint64_t hash, MakeFrame make_frame) noexcept {
  try {
    const Frame frame = make_frame();
    const StackId site = started().stacks().add({&frame, 1});
    issue(site);
    site_cache.add(hash, site);
    return site;
  } catch (const std::exception&) {
    return StackId::kUnknown;
  }
}

template <class MakeFrame>
[[gnu::always_inline]] inline StackId cached_site(uint64_t hash, MakeFrame make_frame) {
  if (const std::optional<StackId> known = site_cache.find(hash)) return *known;
  return learn_site(hash, make_frame);
}

uint64_t word_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

Frame frame_from(const tenure_frame& given) {
  if (given.language > TENURE_PYTHON) lifetime::fail(TENURE_INVALID_ARGUMENT, "a frame has an unknown language");
  if (given.reserved) lifetime::fail(TENURE_INVALID_ARGUMENT, "a frame's `reserved` is not zero");
  return {static_cast<Language>(given.language), std::string(text_of(given.function)), std::string(text_of(given.file)),
          given.line};
}

}  // namespace

StackId implied_site(tenure_site site, const void* caller) {
  if (site == TENURE_NO_SITE) return StackId::kUnknown;
  if (site) lifetime::fail(TENURE_INVALID_ARGUMENT, "the site is not one that tenure gave out");
  if (captures_stacks) return capture_native_stack(started().stacks(), unload_count());
  // The return address may already belong to the next line.
  const char* call = static_cast<const char*>(caller) - 1;
  return cached_site(mix(0, word_of(call)), [=]() -> Frame {
    const std::optional<Module> module = module_at(call);
    if (!module) return {.address = word_of(call)};
    return {.module = module->path(), .build_id = module->build_id, .address = word_of(call) - module->load_offset};
  });
}

}  // namespace tenure::capi

using namespace tenure;
using namespace tenure::capi;

tenure_status tenure_site_register(const tenure_frame* frames, size_t count, tenure_site* site) {
  return guarded([&] {
    required(site, "the place for the site") = TENURE_NO_SITE;
    // The array's stride is the caller's idea of the struct.
    const size_t stride = required(frames, "the array of frames").size;
    std::vector<Frame> stack;
    for (size_t at = 0; at < std::min(count, StackTable::kMaxDepth); ++at) {
      const char* frame = reinterpret_cast<const char*>(frames) + at * stride;
      stack.push_back(frame_from(read_struct(reinterpret_cast<const tenure_frame*>(frame))));
    }
    *site = issue(started().stacks().add(stack));
  });
}

tenure_site tenure_site_at(const char* function, const char* file, uint32_t line) {
  const StackId site = cached_site(mix(word_of(file) ^ uint64_t{line} << 44, word_of(function) << 17), [=] {
    return frame_from({sizeof(tenure_frame), TENURE_NATIVE, function, file, line});
  });
  return site == StackId::kUnknown ? TENURE_NO_SITE : static_cast<tenure_site>(site);
}

void tenure_capture_stacks(int enabled) {
  guarded([&] {
    started();
    captures_stacks = enabled != 0;
  });
}
