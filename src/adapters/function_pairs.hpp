// llama.cpp and PyTorch, which each get all host memory from one pair of exported functions.
#pragma once

#include "heap/heap.hpp"

namespace tenure::adapters {

using namespace heap;

// From now on the engine's new blocks come from the pool. They throw a Failure if that cannot be arranged.
void pool_llama(Handle scope);
void pool_torch(Handle scope);

// The agent stands in for both pairs and calls the functions below, so no library needs to be changed.
void rely_on_agent();
// For engines that the agent has yet to meet, and that have no scope of their own.
void pool_pairs_when_loaded();

// Each forwards to `original` what is not for the pool. `caller` is the return address of the engine's call.
void* allocate_for_llama(void* (*original)(size_t), size_t bytes, const void* caller) noexcept;
void free_for_llama(void (*original)(void*, size_t), void* block, size_t bytes) noexcept;
void* allocate_for_torch(void* (*original)(size_t), size_t bytes);
void free_for_torch(void (*original)(void*), void* block) noexcept;

}  // namespace tenure::adapters
