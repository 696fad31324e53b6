// buffer.h.
#include <cstring>
#include <memory>

#include "tenure/buffer.h"

#include "bridge.hpp"

namespace tenure::java {
namespace {

// A range of a primitive array, which Java has checked.
struct ArrayRange {
  // The collector waits meanwhile, so this must not enclose a call of the core: that can block, or call Java.
  void exchange(void* memory, bool into_array) const {
    auto* elements = static_cast<char*>(checked(env->GetPrimitiveArrayCritical(array, nullptr)));
    if (bytes) std::memcpy(into_array ? elements + start : memory, into_array ? memory : elements + start, bytes);
    env->ReleasePrimitiveArrayCritical(array, elements, into_array ? 0 : JNI_ABORT);
  }

  JNIEnv* env;
  jarray array;
  uint64_t start, bytes;
};

// Copies without a stop on the way, if the range is in plain host memory.
bool exchange_directly(tenure_handle buffer, uint64_t offset, const ArrayRange& range, bool into_array) {
  const auto info = result_of<tenure_buffer_info>(tenure_buffer_inspect, buffer);
  if (info.space > TENURE_PINNED || (info.flags & (TENURE_MIRRORED | TENURE_ENCODED))) return false;
  const uint32_t access = into_array ? TENURE_READ : TENURE_READ_WRITE;
  const auto lease = result_of<tenure_lease>(tenure_lease_acquire, buffer, access, TENURE_NO_SITE);
  const bool fits = offset <= lease.bytes && range.bytes <= lease.bytes - offset;
  try {
    if (fits) range.exchange(static_cast<char*>(lease.address) + offset, into_array);
  } catch (...) {
    tenure_lease_release(lease.handle);
    throw;
  }
  check(tenure_lease_release(lease.handle));
  return fits;
}

void exchange(tenure_handle buffer, uint64_t offset, const ArrayRange& range, bool into_array) {
  if (exchange_directly(buffer, offset, range, into_array)) return;
  const auto staged = std::make_unique_for_overwrite<char[]>(range.bytes);
  if (into_array) check(tenure_read(buffer, offset, staged.get(), range.bytes));
  range.exchange(staged.get(), into_array);
  if (!into_array) check(tenure_write(buffer, offset, staged.get(), range.bytes));
}

void add_access(Methods& methods) {
  methods.add("lease", [](JNIEnv* env, Handle object, uint32_t access, uint32_t side, Handle stream, tenure_site site) {
    // Made first, so that a full heap cannot lose the lease.
    jlongArray result = checked(env->NewLongArray(4));
    const tenure_lease_options options{sizeof options, site, access, side, stream};
    const auto lease = result_of<tenure_lease>(tenure_lease_with, object, &options);
    const uint64_t fields[] = {lease.handle, reinterpret_cast<uintptr_t>(lease.address), lease.bytes, lease.space};
    env->SetLongArrayRegion(result, 0, 4, reinterpret_cast<const jlong*>(fields));
    return result;
  });
  methods.add("window",
              [](JNIEnv* env, void* address, jint bytes) { return env->NewDirectByteBuffer(address, bytes); });
  methods.add("load", [](JNIEnv*, Handle buffer, uint64_t offset, uint32_t bytes) {
    uint64_t value = 0;
    check(tenure_read(buffer, offset, &value, bytes));
    return value;
  });
  methods.add("store", [](JNIEnv*, Handle buffer, uint64_t offset, uint32_t bytes, uint64_t value) {
    check(tenure_write(buffer, offset, &value, bytes));
  });
  methods.add("exchange", [](JNIEnv* env, Handle buffer, uint64_t offset, jobject array, uint64_t start, uint64_t bytes,
                             jboolean into_array) {
    exchange(buffer, offset, {env, static_cast<jarray>(array), start, bytes}, into_array);
  });
  methods.add("fill", [](JNIEnv*, Handle buffer, jint value, Handle stream) {
    check(tenure_fill(buffer, static_cast<uint8_t>(value), stream));
  });
  methods.add("copy",
              [](JNIEnv*, Handle target, Handle source, Handle stream) { check(tenure_copy(target, source, stream)); });
  methods.add("copyRange", [](JNIEnv*, Handle target, uint64_t target_offset, Handle source, uint64_t source_offset,
                              uint64_t bytes, Handle stream) {
    check(tenure_copy_range(target, target_offset, source, source_offset, bytes, stream));
  });
}

void add_kinds(Methods& methods) {
  methods.add("inspect", [](JNIEnv* env, Handle buffer) {
    const auto info = result_of<tenure_buffer_info>(tenure_buffer_inspect, buffer);
    return to_java(env, {info.space, info.flags, info.bytes, info.capacity, info.decoded_bytes, info.encoding});
  });
  methods.add("setEncoding", [](JNIEnv*, Handle buffer, uint64_t bytes, uint64_t decoded_bytes, uint64_t encoding) {
    check(tenure_set_encoding(buffer, bytes, decoded_bytes, encoding));
  });
  methods.add("view", [](JNIEnv*, Handle owner, Handle base, uint64_t offset, uint64_t bytes, const Text& name,
                         tenure_site site) { return result_of(tenure_view, owner, base, offset, bytes, name, site); });
  methods.add("createWorkspace", [](JNIEnv*, Handle owner, const Text& name, tenure_space space, uint32_t overflow,
                                    uint64_t bytes, uint32_t learning_cycles, Handle stream, tenure_site site) {
    const tenure_workspace_options options{sizeof options, site, name, space, overflow, bytes, learning_cycles, stream};
    return result_of(tenure_workspace_create, owner, &options);
  });
  methods.add("reset", [](JNIEnv*, Handle workspace) { return check(tenure_workspace_reset(workspace)); });
  methods.add("inspectWorkspace", [](JNIEnv* env, Handle workspace) {
    const auto info = result_of<tenure_workspace_info>(tenure_workspace_inspect, workspace);
    return to_java(
        env, {info.space, info.cycles, info.capacity_bytes, info.used_bytes, info.spilled_bytes, info.peak_bytes});
  });
}

void add_streams(Methods& methods) {
  methods.add("deviceCount", [](JNIEnv*) { return result_of<uint32_t>(tenure_device_count); });
  methods.add("createStream", [](JNIEnv*, Handle owner, tenure_space device, tenure_site site) {
    return result_of(tenure_stream_create, owner, device, site);
  });
  methods.add("wrapStream", [](JNIEnv*, Handle owner, tenure_space device, void* stream, tenure_site site) {
    return result_of(tenure_stream_wrap, owner, device, stream, site);
  });
  methods.add("synchronize", [](JNIEnv*, Handle stream) { check(tenure_stream_synchronize(stream)); });
  methods.add("waitFor", [](JNIEnv*, Handle stream, Handle earlier) { check(tenure_stream_wait(stream, earlier)); });
}

void add_management(Methods& methods) {
  methods.add("collect", [](JNIEnv*, Handle buffer) { return result_of<uint64_t>(tenure_collect, buffer); });
  methods.add("restore", [](JNIEnv*, Handle buffer) { check(tenure_restore(buffer)); });
  methods.add("purge", [](JNIEnv*, tenure_space space) { return result_of<uint64_t>(tenure_purge, space); });
  methods.add("releaseContext", [](JNIEnv*, tenure_space device) { check(tenure_release_context(device)); });
  methods.add("releaseGraphMemory", [](JNIEnv*) { check(tenure_release_graph_memory()); });
  methods.add("inspectSpace", [](JNIEnv* env, tenure_space space) {
    const auto figures = result_of<tenure_space_figures>(tenure_space_inspect, space);
    return to_java(env, {figures.general_bytes, figures.workspace_bytes, figures.cached_bytes, figures.peak_bytes});
  });
  methods.add("traffic", [](JNIEnv* env, tenure_space device, uint32_t direction) {
    const auto traffic = result_of<tenure_traffic>(tenure_device_traffic, device, direction);
    return to_java(env, {traffic.copies, traffic.bytes, traffic.nanoseconds, traffic.bytes_per_second});
  });
}

}  // namespace

void add_buffers(Methods& methods) {
  for (const auto add : {add_access, add_kinds, add_streams, add_management}) add(methods);
}

}  // namespace tenure::java
