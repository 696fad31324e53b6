// Buffers, streams and workspaces as RAII types. They only translate: buffer.h states the rules. Header-only, C++17.
#pragma once

#include "tenure/buffer.h"
#include "tenure/core.hpp"

namespace tenure {
inline namespace v1 {

namespace detail {

// Returns the sized struct that `call` fills after its other arguments.
template <class Result, class Call, class... Arguments>
Result filled(Call call, Arguments... arguments) {
  Result result{};
  result.size = sizeof result;
  check(call(arguments..., &result));
  return result;
}

// Returns the number or handle that `call` gives after its other arguments.
template <class Result, class Call, class... Arguments>
Result returned(Call call, Arguments... arguments) {
  Result result{};
  check(call(arguments..., &result));
  return result;
}

}  // namespace detail

// A default one stands for no stream: calls then block.
class Stream : public Object {
 public:
  Stream() = default;
  Stream(const Owner& owner, tenure_space device, Site site = Site::here())
      : Object(own(detail::returned<tenure_handle>(tenure_stream_create, owner.handle(), device, site.id))) {}
  static Stream wrap(const Owner& owner, tenure_space device, void* cuda_stream, Site site = Site::here()) {
    return Stream(
        own(detail::returned<tenure_handle>(tenure_stream_wrap, owner.handle(), device, cuda_stream, site.id)));
  }

  // The CUstream, valid while this is open.
  void* native() const { return lease(Access::kRead).get(); }
  void synchronize() const { check(tenure_stream_synchronize(handle())); }
  void wait_for(const Stream& earlier) const { check(tenure_stream_wait(handle(), earlier.handle())); }

 private:
  explicit Stream(Object object) noexcept : Object(std::move(object)) {}
};

enum class Side : uint32_t { kOwn = TENURE_OWN_SIDE, kHost = TENURE_HOST_SIDE, kDevice = TENURE_DEVICE_SIDE };

// A lease on any object, with a side and a stream.
[[nodiscard]] inline Lease lease(const Object& object, Side side, Access access = Access::kReadWrite,
                                 const Stream& stream = {}, Site site = Site::here()) {
  const tenure_lease_options options{
      sizeof options, site.id, static_cast<uint32_t>(access), static_cast<uint32_t>(side), stream.handle(), 0};
  return Lease(detail::filled<tenure_lease>(tenure_lease_with, object.handle(), &options));
}

// What `allocate` returns converts to this.
class Buffer : public Object {
 public:
  Buffer() = default;
  Buffer(Object object) noexcept : Object(std::move(object)) {}  // NOLINT(google-explicit-constructor)

  tenure_buffer_info info() const { return detail::filled<tenure_buffer_info>(tenure_buffer_inspect, handle()); }
  uint64_t bytes() const { return info().bytes; }
  void set_encoding(uint64_t length, uint64_t decoded_bytes = 0, uint64_t encoding = 0) const {
    check(tenure_set_encoding(handle(), length, decoded_bytes, encoding));
  }

  using Object::lease;
  [[nodiscard]] Lease lease(Side side, Access access = Access::kReadWrite, const Stream& stream = {},
                            Site site = Site::here()) const {
    return v1::lease(*this, side, access, stream, site);
  }

  // In the scope that this buffer is in.
  Buffer view(uint64_t offset, uint64_t length, const std::string& name = {}, Site site = Site::here()) const {
    return own(detail::returned<tenure_handle>(tenure_view, tenure_handle{0}, handle(), offset, length, name.c_str(),
                                               site.id));
  }

  void fill(uint8_t value, const Stream& stream = {}) const { check(tenure_fill(handle(), value, stream.handle())); }
  void copy_from(const Object& source, const Stream& stream = {}) const {
    check(tenure_copy(handle(), source.handle(), stream.handle()));
  }
  void copy_range(uint64_t offset, const Object& source, uint64_t source_offset, uint64_t length,
                  const Stream& stream = {}) const {
    check(tenure_copy_range(handle(), offset, source.handle(), source_offset, length, stream.handle()));
  }
  void write(uint64_t offset, const void* data, uint64_t length) const {
    check(tenure_write(handle(), offset, data, length));
  }
  void read(uint64_t offset, void* data, uint64_t length) const { check(tenure_read(handle(), offset, data, length)); }

  // Returns the bytes that it freed.
  uint64_t collect() const { return detail::returned<uint64_t>(tenure_collect, handle()); }
  void restore() const { check(tenure_restore(handle())); }
};

enum class Overflow : uint32_t { kGrow = TENURE_GROW, kSpill = TENURE_SPILL, kFail = TENURE_FAIL };

struct WorkspaceOptions {
  tenure_space space = TENURE_HOST;
  uint64_t bytes = 0;
  Overflow overflow = Overflow::kGrow;
  uint32_t learning_cycles = 0;
  tenure_handle stream = 0;
};

class Workspace : public Scope {
 public:
  Workspace() = default;
  Workspace(const Owner& owner, const std::string& name, const WorkspaceOptions& options = {}, Site site = Site::here())
      : Scope(create(owner, name, options, site), true), space_(options.space) {}

  // In the workspace's own space.
  Buffer allocate(uint64_t bytes, Site site = Site::here()) const {
    return allocate(bytes, {{}, space_, false, 0, 0, 0}, site);
  }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): `using` would make the call above ambiguous
  Buffer allocate(uint64_t bytes, const BufferOptions& options, Site site = Site::here()) const {
    return Scope::allocate(bytes, options, site);
  }
  CloseResult reset() const { return static_cast<CloseResult>(check(tenure_workspace_reset(handle()))); }
  tenure_workspace_info info() const {
    return detail::filled<tenure_workspace_info>(tenure_workspace_inspect, handle());
  }

 private:
  static tenure_handle create(const Owner& owner, const std::string& name, const WorkspaceOptions& options, Site site) {
    const tenure_workspace_options raw{sizeof raw,
                                       site.id,
                                       name.c_str(),
                                       options.space,
                                       static_cast<uint32_t>(options.overflow),
                                       options.bytes,
                                       options.learning_cycles,
                                       options.stream};
    return detail::returned<tenure_handle>(tenure_workspace_create, owner.handle(), &raw);
  }

  tenure_space space_ = TENURE_HOST;
};

inline uint32_t device_count() { return detail::returned<uint32_t>(tenure_device_count); }
// Returns the bytes that it gave back.
inline uint64_t purge(tenure_space space = TENURE_ALL_SPACES) {
  return detail::returned<uint64_t>(tenure_purge, space);
}
inline void release_context(tenure_space device) { check(tenure_release_context(device)); }
inline void release_graph_memory() { check(tenure_release_graph_memory()); }
inline tenure_space_figures figures(tenure_space space) {
  return detail::filled<tenure_space_figures>(tenure_space_inspect, space);
}
inline tenure_traffic traffic(tenure_space device, uint32_t direction) {
  return detail::filled<tenure_traffic>(tenure_device_traffic, device, direction);
}

}  // namespace v1
}  // namespace tenure
