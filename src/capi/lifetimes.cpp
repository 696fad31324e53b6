// The calls on scopes, objects and holds.
#include "buffer/buffers.hpp"
#include "capi/boundary.hpp"
#include "capi/pool.hpp"
#include "capi/process_recorder.hpp"
#include "lifetime/lease.hpp"
#include "lifetime/reaper.hpp"

using namespace tenure;
using namespace tenure::capi;

namespace {

tenure_status allocate(tenure_handle owner, bool derived, uint64_t bytes, const tenure_buffer_options* given,
                       tenure_handle* buffer, const void* caller) {
  return making(buffer, [&] {
    const tenure_buffer_options options = read_struct(given);
    return buffer::allocate({.owner = handle_of(owner),
                             .bytes = bytes,
                             .space = space_of(options.space),
                             .site = site_of(options.site, caller),
                             .name = text_of(options.name),
                             .derived = derived},
                            options.alignment, options.flags, handle_of(options.stream));
  });
}

tenure_status answer(lifetime::Report (*question)(lifetime::Handle), tenure_handle handle, tenure_report** report) {
  return guarded([&] {
    required(report, "the place for the report") = nullptr;
    *report = publish(question(handle_of(handle)));
  });
}

}  // namespace

tenure_status tenure_scope_create(tenure_handle owner, const char* name, tenure_site site, tenure_handle* scope) {
  const void* caller = __builtin_return_address(0);
  return making(scope, [&] { return lifetime::create_scope(handle_of(owner), text_of(name), site_of(site, caller)); });
}

tenure_status tenure_seal(tenure_handle scope, int sealed) {
  return guarded([&] { lifetime::seal(handle_of(scope), sealed != 0); });
}

tenure_status tenure_set_budget(tenure_handle scope, tenure_space space, uint64_t bytes) {
  return guarded([&] {
    lifetime::set_budget(handle_of(scope), space_of(space), bytes);
    if (handle_of(scope) == lifetime::process_scope()) settle_malloc();
  });
}

tenure_status tenure_scope_usage(tenure_handle scope, tenure_space space, tenure_usage* usage) {
  return guarded([&] {
    tenure_usage& result = writable_struct(usage, "the place for the usage");
    if (handle_of(scope) == lifetime::process_scope()) settle_malloc();
    const lifetime::Usage found = lifetime::usage(handle_of(scope), space_of(space));
    result = {result.size, found.live_count, found.live_bytes, found.peak_bytes, found.limit_bytes};
  });
}

tenure_status tenure_allocate(tenure_handle owner, uint64_t bytes, const tenure_buffer_options* options,
                              tenure_handle* buffer) {
  return allocate(owner, false, bytes, options, buffer, __builtin_return_address(0));
}

tenure_status tenure_derive(tenure_handle source, uint64_t bytes, const tenure_buffer_options* options,
                            tenure_handle* buffer) {
  return allocate(source, true, bytes, options, buffer, __builtin_return_address(0));
}

tenure_status tenure_reserve(tenure_handle owner, tenure_space space, uint64_t bytes, tenure_site site,
                             tenure_handle* reservation) {
  const void* caller = __builtin_return_address(0);
  return making(reservation,
                [&] { return lifetime::reserve(handle_of(owner), space_of(space), bytes, site_of(site, caller)); });
}

tenure_status tenure_adopt(tenure_handle owner, void* pointer, const char* type, tenure_destructor destructor,
                           const tenure_adopt_options* given, tenure_handle* object) {
  const void* caller = __builtin_return_address(0);
  return making(object, [&] {
    const tenure_adopt_options options = read_struct(given);
    const auto adopted =
        lifetime::adopt({.owner = handle_of(owner),
                         .bytes = options.bytes,
                         .space = space_of(options.space),
                         .site = site_of(options.site, caller),
                         .name = text_of(options.name),
                         .type = text_of(type),
                         .accuracy = options.measured ? record::Accuracy::kExact : record::Accuracy::kDeclared,
                         .address = pointer,
                         .reservation = handle_of(options.reservation)},
                        destructor, options.context, options.executor);
    if (const auto tell_agent = process_recorder().on_adoption.load()) {
      // Without a size of its own, the object would only hide the one that the agent has.
      tell_agent(options.engine_pointer && options.bytes ? options.engine_pointer : pointer);
    }
    return adopted;
  });
}

tenure_status tenure_run_destructor(tenure_handle object) {
  return guarded([&] { lifetime::run_destructor(handle_of(object)); });
}

tenure_status tenure_move(tenure_handle handle, tenure_handle owner) {
  return guarded([&] { lifetime::move(handle_of(handle), handle_of(owner)); });
}

tenure_status tenure_retain(tenure_handle holder, tenure_handle target) {
  return guarded([&] { lifetime::retain(handle_of(holder), handle_of(target)); });
}

tenure_status tenure_unretain(tenure_handle holder, tenure_handle target) {
  return guarded([&] { lifetime::unretain(handle_of(holder), handle_of(target)); });
}

tenure_status tenure_lease_acquire(tenure_handle object, uint32_t access, tenure_site site, tenure_lease* lease) {
  const void* caller = __builtin_return_address(0);
  return guarded([&]() __attribute__((always_inline)) {
    tenure_lease& result = writable_struct(lease, "the place for the lease");
    const auto give = [&](const lifetime::Lease& made) {
      result.space = static_cast<tenure_space>(made.space);
      result.handle = static_cast<tenure_handle>(made.handle);
      result.address = made.address;
      result.bytes = made.bytes;
    };
    result.handle = 0;
    result.address = nullptr;
    const StackId stack = site_of(site, caller);
    if (access <= TENURE_READ && lifetime::try_lease(handle_of(object), stack, access != TENURE_READ, give)) return;
    give(buffer::lease(handle_of(object), access, TENURE_OWN_SIDE, lifetime::Handle::kNull, stack));
  });
}

tenure_status tenure_lease_release(tenure_handle lease) {
  if (lifetime::try_release(handle_of(lease))) return TENURE_OK;
  return guarded([=] { return lifetime::release(handle_of(lease)); });
}

tenure_status tenure_close(tenure_handle handle) {
  return guarded([&] { return lifetime::close(handle_of(handle)); });
}

tenure_status tenure_unload(tenure_handle handle, uint32_t timeout_ms) {
  return guarded([&] { lifetime::unload(handle_of(handle), std::chrono::milliseconds(timeout_ms)); });
}

tenure_status tenure_abandon(tenure_handle handle) {
  return guarded([&] { lifetime::abandon(handle_of(handle)); });
}

tenure_status tenure_drain() { return guarded(lifetime::drain_reaper); }

tenure_status tenure_why(tenure_handle handle, tenure_report** report) { return answer(lifetime::why, handle, report); }

tenure_status tenure_list(tenure_handle owner, tenure_report** report) { return answer(lifetime::list, owner, report); }

tenure_status tenure_describe(tenure_handle handle, tenure_report** report) {
  return answer(lifetime::describe, handle, report);
}

tenure_status tenure_state(tenure_handle handle, uint32_t* state) {
  return guarded([&] { required(state, "the place for the state") = lifetime::state_of(handle_of(handle)); });
}

tenure_status tenure_scope_of(tenure_handle handle, tenure_handle* scope) {
  return making(scope, [&] { return lifetime::scope_of(handle_of(handle)); });
}
