// Whose memory a series is, where the same bytes can be seen at two levels.
#pragma once

#include <string_view>

#include "record/reader.hpp"

namespace tenure::report {

// An engine's name, or empty.
std::string_view engine_of_type(std::string_view type);
std::string_view engine_of_module(std::string_view path);
std::string_view engine_in(const record::ProcessRecording& recording, StackId stack);

inline bool is_driver_call(std::string_view type) { return type.starts_with("cuMem"); }

// The JVM or .NET allocated it for itself: compiled code, class data, and buffers that wait for a collection.
bool is_runtimes_own(const record::ProcessRecording& recording, StackId stack);

// Python allocated it while importing a module.
bool is_from_import(const record::ProcessRecording& recording, StackId stack);

}  // namespace tenure::report
