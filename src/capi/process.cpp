// The calls about the library and the process as a whole: start-up, spaces, pressure and recording.
#include "capi/process.hpp"

#include <cstdlib>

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

}  // namespace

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

void wake_recorder() { started().wake(); }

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
