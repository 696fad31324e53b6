// Several series can show the same bytes: a tensor, the pool's block around it, and the mapping around that. This says
// which lies inside which, so that a report counts them once.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tenure::record {

// From the inside out. The numbers are stored in recordings.
enum class Level : uint8_t {
  kUnstated = 0,    // in a recording of the first release
  kWrapper = 1,     // stands for an engine's object, which may be counted too
  kObject = 2,      // an engine's, or the program's own
  kPoolBlocks = 3,  // what an engine has taken from the pool
  kDriver = 4,      // what a device's driver gave
  kSystem = 5,      // what malloc and mmap gave
};

struct Containment {
  Level level = Level::kUnstated;
  std::string engine;    // empty for what is no engine's
  std::string built_on;  // another engine, if that one allocates for it

  const std::string& allocating_engine() const { return built_on.empty() ? engine : built_on; }
  bool involves(std::string_view name) const { return !name.empty() && (name == engine || name == built_on); }
  bool operator==(const Containment&) const = default;
};

// A type of object, as the code that counts it knows it. Each is a constant.
struct Type {
  const char* name;
  const char* engine = "";
  Level level = Level::kObject;
  const char* built_on = "";

  Containment containment() const { return {level, engine, built_on}; }
};

inline constexpr Type kMallocBlock{.name = "malloc", .level = Level::kSystem};
inline constexpr Type kMapping{.name = "mmap", .level = Level::kSystem};
// What Java's ManagerWatch enters for an array.
inline constexpr Type kWatchedArray{.name = "NDArray", .level = Level::kWrapper};

}  // namespace tenure::record
