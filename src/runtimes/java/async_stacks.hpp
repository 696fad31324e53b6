// Java stacks that can be taken inside malloc, with AsyncGetCallTrace. That knows only methods which have an id, so
// each class gets them as it is loaded. Use all of it inside `hook::observe`.
#pragma once

#include "base/stack.hpp"
#include "runtimes/java/abi.hpp"

namespace tenure::runtimes::java {

// A framework can put a hundred frames above the user's.
inline constexpr int32_t kDeepestWalk = 256;

// On the thread that has just made the JVM. If this JVM is not understood, it says so.
void prepare_async_stacks(Interface* vm, Interface* jni);
// After that, for the classes that were loaded while nothing watched.
void catch_up_with_classes(Interface* jni);

// Nothing if the thread has no Java frames, if it is not safe, or if the JVM is working for itself.
std::optional<StackId> capture_async(StackTable& table);

// Adds named frames to the table, with where their code came from.
StackId add_stack(StackTable& table, uint64_t key, std::vector<Frame> frames);

}  // namespace tenure::runtimes::java
