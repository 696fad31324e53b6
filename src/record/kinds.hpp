// The kinds of findings. An incident has one of them too.
#pragma once

namespace tenure::record {

inline constexpr const char* kLeak = "leak";
inline constexpr const char* kHeldAfterClose = "held-after-close";
inline constexpr const char* kDuplicateModel = "duplicate-model";
inline constexpr const char* kUncollected = "uncollected";
inline constexpr const char* kFilling = "filling";
inline constexpr const char* kGrowing = "growing";
inline constexpr const char* kPeak = "peak";
inline constexpr const char* kInUse = "held";  // no fault: only `tenure why` has these
inline constexpr const char* kEngineCache = "engine-cache";
inline constexpr const char* kMallocRetention = "malloc-retention";
inline constexpr const char* kDoubleRelease = "double-release";
inline constexpr const char* kReleaseInUse = "release-in-use";
inline constexpr const char* kOutOfMemory = "out-of-memory";

}  // namespace tenure::record
