// Names Java frames through JVMTI, for the agent and for the binding.
#pragma once

#include "base/stack.hpp"
#include "runtimes/java/abi.hpp"

namespace tenure::runtimes::java {

struct Tools {
  Interface* environment = nullptr;  // null if the JVM has no JVMTI
  bool gives_lines = false;
};

Tools open_tools(Interface* vm);

// As "com/example/App". Empty if it has none any more.
std::string class_name(Interface* tools, void* loaded_class);

// Nothing for a frame that Java's own stack traces hide too.
std::optional<Frame> frame_from(std::string_view owner, std::string_view method, std::string_view file, uint32_t line);

// The same, or nothing if it has no name any more. It can wait for a safepoint.
std::optional<Frame> name_frame(Interface* tools, Interface* jni, const FrameInfo& info);

}  // namespace tenure::runtimes::java
