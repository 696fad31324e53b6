#pragma once

#include "base/stack.hpp"

namespace tenure {

// The calling thread's native stack, as addresses in modules. tenure's own frames are included; reports skip them.
// It takes none of the loader's locks, so it is safe inside malloc. A process has one `table`.
//
// `generation` must change when a library is unloaded, after which an address may mean something else.
// `hint` is any address that tells callers apart, such as a return address; it makes repeats quicker to find.
StackId capture_native_stack(StackTable& table, uint64_t generation, const void* hint = nullptr);

// A stack of just that call.
StackId capture_caller(StackTable& table, uint64_t generation, const void* return_address);

// Whether the calling thread is inside a signal handler, where it must not allocate. It walks the stack.
bool in_signal_handler();

}  // namespace tenure
