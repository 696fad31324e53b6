// Whose memory a series is, where the same bytes can be seen at two levels.
#pragma once

#include <string_view>

#include "record/reader.hpp"

namespace tenure::report {

// As the recording states it. For one that does not, it is what the engines' descriptors say of the type.
record::Containment containment_of(const record::SeriesKey& key);

// The name of the outermost engine that has a module in the stack, or empty.
std::string_view engine_in(const record::ProcessRecording& recording, StackId stack);

// The JVM or .NET allocated it for itself: compiled code, class data, and buffers that wait for a collection.
bool is_runtimes_own(const record::ProcessRecording& recording, StackId stack);

// Python allocated it while importing a module.
bool is_from_import(const record::ProcessRecording& recording, StackId stack);

}  // namespace tenure::report
