// All runtimes of the watched process, as one.
#pragma once

#include "base/stack.hpp"
#include "hook/interposer.hpp"
#include "runtimes/runtime.hpp"

namespace tenure::runtimes {

// Call it outside malloc, with no lock held: it searches the loaded libraries.
void discover() noexcept;

// These two are for each visit of `tenure attach`.
void join(const std::string& folder);
std::vector<proc::Range> earlier_heaps();

// The stack of the calling thread, in the language of the program. For use inside `hook::observe`, outside malloc.
StackId here();
// Inside malloc, only some runtimes can give theirs.
std::optional<StackId> managed_stack_in_malloc(StackTable& table);
// Whether that has ever given one.
bool has_given_a_stack();

// The hook for one of a runtime's own functions. Null if there is none.
const hook::Entry* entry_where(bool (*matches)(const char* left, const char* right), const char* symbol);

// Of the runtimes that are in this process.
std::vector<const HeapWalker*> heap_walkers();

// Wrappers that nobody closed may still hold an engine's memory.
void collect_garbage();

}  // namespace tenure::runtimes
