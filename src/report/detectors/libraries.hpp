// What is known of libraries that have no hooks: how to free what they make.
#pragma once

#include "engines/descriptor.hpp"
#include "record/reader.hpp"
#include "report/code/symbolizer.hpp"
#include "report/report.hpp"

namespace tenure::report {

// For a leak that was made through one of them. Otherwise empty.
std::string_view library_advice(const Finding& finding);

// Null unless its stack passes through one.
const engines::KnownCache* known_cache_of(const Finding& finding);
// The same question while the program runs, when stacks have no names yet.
bool is_known_cache(const record::ProcessRecording& recording, const record::SeriesKey& key, Symbolizer& symbolizer);

}  // namespace tenure::report
