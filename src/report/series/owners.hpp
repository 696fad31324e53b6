// Whose memory a series is, where the same bytes can be seen at two levels.
#pragma once

#include <string_view>

#include "engines/descriptor.hpp"
#include "record/reader.hpp"

namespace tenure::report {

// As the recording states it. For one that does not, it is what the engines' descriptors say of the type.
record::Containment containment_of(const record::SeriesKey& key);

// What objects whose home is another space have in this one.
inline bool is_only_parts(const record::SeriesKey& key, const record::Reading& held) {
  return key.origin == record::Origin::kAgent && key.containment.level == record::Level::kObject && held.count == 0 &&
         held.bytes > 0;
}

// The name of the outermost engine that has a module in the stack, or empty.
std::string_view engine_in(const record::ProcessRecording& recording, StackId stack);

// A frame is in one of the engine's modules or in its binding, which is all that a managed stack has.
bool passes_through(const record::ProcessRecording& recording, StackId stack, const engines::Descriptor& engine);

// The JVM or .NET allocated it for itself: compiled code and class data.
bool is_runtimes_own(const record::ProcessRecording& recording, StackId stack);
// A GPU's driver, or a library of its kernels, took it.
bool is_drivers_own(const record::ProcessRecording& recording, StackId stack);

// The innermost module that is neither the system's nor a runtime's, or empty.
std::string_view library_in(const record::ProcessRecording& recording, StackId stack);

bool is_direct_buffer(const record::ProcessRecording& recording, StackId stack);

// A direct buffer that an engine's binding, or the JDK, made for itself. Those wait for a collection, and where one is
// really kept, so is the engine's object over it.
bool is_bindings_buffer(const record::ProcessRecording& recording, StackId stack);

// It was allocated while a module was imported, or a class or a library loaded.
bool is_from_loading(const record::ProcessRecording& recording, StackId stack);

}  // namespace tenure::report
