// The calls of tenure/buffer.h.
#include "buffer/buffers.hpp"

#include "buffer/traffic.hpp"
#include "buffer/workspace.hpp"
#include "capi/boundary.hpp"

using namespace tenure;
using namespace tenure::capi;

namespace {

// Fills a caller's struct with what `find` returns, and keeps its size.
template <class T, class Find>
tenure_status filling(T* given, const char* parameter, Find find) {
  return guarded([&] {
    T& result = writable_struct(given, parameter);
    const uint32_t size = result.size;
    result = {size};
    result = find();
    result.size = size;
  });
}

template <class Count>
tenure_status counting(uint64_t* optional_result, Count count) {
  if (optional_result) *optional_result = 0;
  return guarded([&] {
    const uint64_t counted = count();
    if (optional_result) *optional_result = counted;
  });
}

// Only queued work keeps a lease long enough for anyone to ask where it came from.
StackId site_of_work(tenure_handle stream, const void* caller) {
  return stream ? site_of(0, caller) : StackId::kUnknown;
}

}  // namespace

tenure_status tenure_buffer_inspect(tenure_handle buffer, tenure_buffer_info* info) {
  return filling(info, "the place for the buffer's figures", [&] { return buffer::inspect(handle_of(buffer)); });
}

tenure_status tenure_set_encoding(tenure_handle buffer, uint64_t bytes, uint64_t decoded_bytes, uint64_t encoding) {
  return guarded([&] { buffer::set_encoding(handle_of(buffer), bytes, decoded_bytes, encoding); });
}

tenure_status tenure_view(tenure_handle owner, tenure_handle base, uint64_t offset, uint64_t bytes, const char* name,
                          tenure_site site, tenure_handle* view) {
  const void* caller = __builtin_return_address(0);
  return making(view, [&] {
    return buffer::view({.owner = handle_of(owner), .site = site_of(site, caller), .name = text_of(name)},
                        handle_of(base), offset, bytes);
  });
}

tenure_status tenure_wrap(tenure_handle owner, void* address, tenure_destructor destructor,
                          const tenure_adopt_options* given, tenure_handle* buffer) {
  const void* caller = __builtin_return_address(0);
  return making(buffer, [&] {
    const tenure_adopt_options options = read_struct(&required(given, "the options, which give the size,"));
    return buffer::wrap({.owner = handle_of(owner),
                         .bytes = options.bytes,
                         .space = space_of(options.space),
                         .site = site_of(options.site, caller),
                         .name = text_of(options.name),
                         .type = "wrapped buffer",
                         .address = address,
                         .reservation = handle_of(options.reservation)},
                        destructor, options.context, options.executor);
  });
}

tenure_status tenure_device_count(uint32_t* count) {
  return guarded([&] {
    required(count, "the place for the count") = 0;
    *count = buffer::device_count();
  });
}

tenure_status tenure_stream_create(tenure_handle owner, tenure_space device, tenure_site site, tenure_handle* stream) {
  const void* caller = __builtin_return_address(0);
  return making(stream, [&] {
    return buffer::create_stream(handle_of(owner), space_of(device), std::nullopt, site_of(site, caller));
  });
}

tenure_status tenure_stream_wrap(tenure_handle owner, tenure_space device, void* cuda_stream, tenure_site site,
                                 tenure_handle* stream) {
  const void* caller = __builtin_return_address(0);
  return making(stream, [&] {
    return buffer::create_stream(handle_of(owner), space_of(device), cuda_stream, site_of(site, caller));
  });
}

tenure_status tenure_stream_synchronize(tenure_handle stream) {
  return guarded([&] { buffer::synchronize(handle_of(stream)); });
}

tenure_status tenure_stream_wait(tenure_handle stream, tenure_handle earlier) {
  return guarded([&] { buffer::wait_for_stream(handle_of(stream), handle_of(earlier)); });
}

tenure_status tenure_lease_with(tenure_handle object, const tenure_lease_options* given, tenure_lease* lease) {
  const void* caller = __builtin_return_address(0);
  return filling(lease, "the place for the lease", [&] {
    const tenure_lease_options options = read_struct(given);
    const lifetime::Lease made = buffer::lease(handle_of(object), options.access, options.side,
                                               handle_of(options.stream), site_of(options.site, caller), options.flags);
    return tenure_lease{0, static_cast<tenure_space>(made.space), static_cast<tenure_handle>(made.handle), made.address,
                        made.bytes};
  });
}

tenure_status tenure_fill(tenure_handle buffer, uint8_t value, tenure_handle stream) {
  const void* caller = __builtin_return_address(0);
  return guarded([&] {
    buffer::fill(handle_of(buffer), value, buffer::queue_of(handle_of(stream)), site_of_work(stream, caller));
  });
}

tenure_status tenure_copy(tenure_handle target, tenure_handle source, tenure_handle stream) {
  const void* caller = __builtin_return_address(0);
  return guarded([&] {
    buffer::copy(handle_of(target), handle_of(source), std::nullopt, buffer::queue_of(handle_of(stream)),
                 site_of_work(stream, caller));
  });
}

tenure_status tenure_copy_range(tenure_handle target, uint64_t target_offset, tenure_handle source,
                                uint64_t source_offset, uint64_t bytes, tenure_handle stream) {
  const void* caller = __builtin_return_address(0);
  return guarded([&] {
    buffer::copy(handle_of(target), handle_of(source), buffer::CopyRange{target_offset, source_offset, bytes},
                 buffer::queue_of(handle_of(stream)), site_of_work(stream, caller));
  });
}

tenure_status tenure_write(tenure_handle buffer, uint64_t offset, const void* data, uint64_t bytes) {
  return guarded([&] { buffer::write(handle_of(buffer), offset, data, bytes); });
}

tenure_status tenure_read(tenure_handle buffer, uint64_t offset, void* data, uint64_t bytes) {
  return guarded([&] { buffer::read(handle_of(buffer), offset, data, bytes); });
}

tenure_status tenure_workspace_create(tenure_handle owner, const tenure_workspace_options* given,
                                      tenure_handle* workspace) {
  const void* caller = __builtin_return_address(0);
  return making(workspace, [&] {
    const tenure_workspace_options options = read_struct(given);
    return buffer::create_workspace({handle_of(owner), text_of(options.name), site_of(options.site, caller),
                                     space_of(options.space), options.overflow, options.bytes, options.learning_cycles,
                                     handle_of(options.stream)});
  });
}

tenure_status tenure_workspace_reset(tenure_handle workspace) {
  return guarded([&] { return buffer::reset_workspace(handle_of(workspace)); });
}

tenure_status tenure_workspace_inspect(tenure_handle workspace, tenure_workspace_info* info) {
  return filling(info, "the place for the workspace's figures",
                 [&] { return buffer::inspect_workspace(handle_of(workspace)); });
}

tenure_status tenure_collect(tenure_handle buffer, uint64_t* freed_bytes) {
  return counting(freed_bytes, [&] { return buffer::collect(handle_of(buffer)); });
}

tenure_status tenure_restore(tenure_handle buffer) {
  return guarded([&] { buffer::restore(handle_of(buffer)); });
}

tenure_status tenure_purge(tenure_space space, uint64_t* released_bytes) {
  return counting(released_bytes, [&] {
    return buffer::purge(space == TENURE_ALL_SPACES ? std::nullopt : std::optional(space_of(space)));
  });
}

tenure_status tenure_release_context(tenure_space device) {
  return guarded([&] { buffer::release_context(space_of(device)); });
}

tenure_status tenure_release_graph_memory() { return guarded(buffer::release_graph_memory); }

tenure_status tenure_space_inspect(tenure_space space, tenure_space_figures* figures) {
  return filling(figures, "the place for the space's figures", [&] { return buffer::figures_of(space_of(space)); });
}

tenure_status tenure_device_traffic(tenure_space device, uint32_t direction, tenure_traffic* traffic) {
  return filling(traffic, "the place for the traffic", [&] { return buffer::traffic_of(space_of(device), direction); });
}
