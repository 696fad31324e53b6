// The thread on which a runtime's heap is walked. The recorder's must go on, since a runtime may never let it in.
#pragma once

#include <memory>

#include "holders/search.hpp"

namespace tenure::runtimes {

// For a runtime that uses the host's descriptors, which the recorder's thread and its offspring lack. Call it on a
// thread of the host. The new thread sleeps until there is a walk.
void keep_thread_for_walks();
bool is_on_kept_thread();

// False if there is no thread for it, or the last walk has not ended.
bool start_walk(void (*walk)(holders::Search&), std::shared_ptr<holders::Search> search);

// A runtime calls this when it is about to shut down, with none of its locks held. It may wait for a last walk.
void before_ending() noexcept;
void on_ending(void (*listener)() noexcept);

}  // namespace tenure::runtimes
