// The calls about the library and the process as a whole: start-up, spaces, sites, pressure and recording.
#include <cstdlib>

#include "base/modules.hpp"
#include "base/native_stack.hpp"
#include "base/text.hpp"
#include "buffer/spaces.hpp"
#include "capi/boundary.hpp"
#include "capi/pool.hpp"
#include "capi/process_recorder.hpp"
#include "engines/registry.hpp"
#include "lifetime/lifetime.hpp"
#include "lifetime/pressure.hpp"
#include "lifetime/sites.hpp"
#include "lifetime/source.hpp"

namespace tenure::capi {
namespace {

constinit std::atomic<bool> captures_stacks{false};
constinit lifetime::SiteCache site_cache;

// The registry knows its objects' types by name alone. This follows it, and says in the recording what they lie in.
class ContainmentSource final : public record::Source {
  void contribute(record::Snapshot& snapshot) override {
    for (auto& [key, reading] : snapshot.rows) {
      if (key.origin == record::Origin::kLibrary && key.subject == record::Subject::kObjects)
        key.containment = engines::containment_of(key.type);
    }
  }
  void before_fork() override {}
  void after_fork(bool) override {}
};

constinit ContainmentSource containment_source;

// The recorder, with the registry joined to it. A program that only runs under the agent never gets here.
record::Recorder& started() {
  static record::Recorder& recorder = []() -> record::Recorder& {
    record::Recorder& shared = process_recorder();
    lifetime::process_scope();
    buffer::use_pools();
    lifetime::use_stack_table(shared.stacks());
    shared.add(lifetime::snapshot_source());
    shared.add(containment_source);
    shared.add(pool_source());
    if (text_of(secure_getenv("TENURE_STACKS")) == "1") captures_stacks = true;
    return shared;
  }();
  return recorder;
}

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

void wake_recorder() { started().wake(); }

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

uint32_t tenure_abi_level() { return TENURE_ABI_LEVEL; }

const char* tenure_version() { return TENURE_VERSION; }

tenure_handle tenure_process_scope() {
  if (guarded([] { started(); }) != TENURE_OK) return 0;
  return static_cast<tenure_handle>(lifetime::process_scope());
}

const char* tenure_space_name(tenure_space space) {
  return space < lifetime::kSpaceCount ? name_of(space_of(space)) : nullptr;
}

tenure_status tenure_space_parse(const char* name, tenure_space* space) {
  return guarded([&] {
    for (tenure_space each = 0; each < lifetime::kSpaceCount; ++each) {
      if (text_of(name) != tenure_space_name(each)) continue;
      required(space, "the place for the space") = each;
      return;
    }
    lifetime::fail(TENURE_INVALID_ARGUMENT,
                   strf("'{}' is not a memory space; those are host, pinned and cuda:0 to cuda:{}",
                        printable(text_of(name)), TENURE_MAX_DEVICES - 1));
  });
}

tenure_status tenure_size_parse(const char* text, uint64_t* bytes) {
  return guarded([&] { required(bytes, "the place for the size") = parse_size(text_of(text)); });
}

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

tenure_status tenure_add_pressure_callback(tenure_pressure_callback callback, void* context) {
  return guarded([&] { lifetime::add_pressure_callback(callback, context); });
}

tenure_status tenure_remove_pressure_callback(tenure_pressure_callback callback, void* context) {
  return guarded([&] { lifetime::remove_pressure_callback(callback, context); });
}

void tenure_set_pressure_window(uint32_t milliseconds) {
  lifetime::set_pressure_window(std::chrono::milliseconds(milliseconds));
}

tenure_status tenure_record(const char* folder) {
  return guarded([&] {
    if (!folder || !*folder) lifetime::fail(TENURE_INVALID_ARGUMENT, "the recording's folder has no name");
    started().start(folder);
    // The first snapshot shows at once whether the folder can be written.
    return tenure_snapshot();
  });
}

tenure_status tenure_snapshot() {
  return guarded([] {
    const std::string problem = started().snapshot_now();
    if (!problem.empty()) lifetime::fail(TENURE_UNAVAILABLE, trimmed(problem));
  });
}
