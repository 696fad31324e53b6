// What engine_blocks.cpp needs of a real engine. Each blocks_*.cpp defines it for one.
#pragma once

#include <memory>
#include <tenure/tenure.hpp>

// The library's public call.
void put_engine_on_pool(const tenure::Scope& scope);

// From the engine's own allocator, which gets it back when the pointer ends. Null if it was refused.
std::shared_ptr<void> take_block(size_t bytes);

// Null for an engine without such a pair of exported functions.
extern void* (*const exported_allocate)(size_t bytes);
extern void (*const exported_free)(void* block, size_t bytes);

// False if the engine has no scenario of that name.
bool run_own_scenario(std::string_view name);
