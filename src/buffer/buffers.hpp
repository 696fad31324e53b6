// Buffers of every kind. include/tenure/buffer.h states the rules of each call. All of it is thread-safe, and fails by
// throwing lifetime::Failure, backend::Error or std::bad_alloc.
#pragma once

#include "buffer/copies.hpp"
#include "buffer/streams.hpp"

namespace tenure::buffer {

// buffers.cpp

// `flags` are those of tenure_buffer_options.
Handle allocate(const ObjectSpec& spec, uint64_t alignment = 0, uint32_t flags = 0, Handle stream = Handle::kNull);
// Takes its owner, site, name and type from `spec`.
Handle view(ObjectSpec spec, Handle base, uint64_t offset, uint64_t bytes);
Handle wrap(const ObjectSpec& spec, tenure_destructor destructor, void* context, tenure_executor executor);

lifetime::Lease lease(Handle object, uint32_t access, uint32_t side, Handle stream, StackId site, uint64_t flags = 0);

// Leaves `size` zero.
tenure_buffer_info inspect(Handle buffer);
void set_encoding(Handle buffer, uint64_t bytes, uint64_t decoded_bytes, uint64_t tag);

// management.cpp

uint64_t collect(Handle buffer);
void restore(Handle buffer);
// Every space, without one.
uint64_t purge(std::optional<Space> space);
void release_context(Space device);
void release_graph_memory();
uint32_t device_count();
// Leaves `size` zero.
tenure_space_figures figures_of(Space space);

}  // namespace tenure::buffer
