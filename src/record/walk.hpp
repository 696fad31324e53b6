// What a search of the heap found, as plain values. The numbers of every enum here are stored in recordings.
#pragma once

#include <string>
#include <vector>

#include "base/stack.hpp"
#include "base/units.hpp"

namespace tenure::record {

enum class HolderState : uint8_t { kUnknown = 0, kHeld = 1, kGarbage = 2, kLost = 3 };

// Where a path begins.
enum class Root : uint8_t { kNone = 0, kGlobal = 1, kThread = 2, kHandle = 3, kLocal = 4 };

// The name of a step into a collection.
inline constexpr const char* kElement = "[*]";

// The reason where the walk has succeeded, and no object of the program leads there.
inline constexpr const char* kOnlyNativeCode =
    "Only native code may have a pointer to it, such as a C++ container or allocator.";

struct PathStep {
  std::string type;
  std::string name;     // of the field, variable or function through which it is reached
  std::string key;      // of one such element, if the user asked for keys
  bool is_own = false;  // a report decides that

  bool operator==(const PathStep& other) const { return type == other.type && name == other.name; }
};

// A container's size and limit, in its own unit.
struct Bound {
  uint64_t size = 0;
  uint64_t limit = 0;  // zero for none
  uint32_t step = 0;   // the container's, in the path
};

// Objects of one series that have one fate.
struct Holder {
  uint32_t series = 0;
  HolderState state = HolderState::kUnknown;
  uint64_t count = 0;
  uint64_t bytes = 0;
  Root root = Root::kNone;
  std::vector<PathStep> path;
  StackId variable = StackId::kUnknown;  // a native global, as one frame. The report names the first step after it
  std::string reason;                    // why it is unknown
  bool is_closed = false;                // the program has disposed the owner
  Bound bound;
  uint32_t copy = 0;  // from 1, the oldest first, where the objects are copies of one model
  Duration age{};     // of the oldest
};

enum class Occasion : uint8_t { kSuspicion = 0, kAsked = 1, kEnding = 2 };

struct Walk {
  uint64_t ticket = 0;  // of the request
  Occasion occasion = Occasion::kSuspicion;
  Duration time{};
  Duration longest_pause{};
  Duration total_pause{};
  std::vector<Holder> holders;
};

// Adds up holders that differ only in their figures. Past `most_paths` from one root, it keeps what those share.
void join_alike(std::vector<Holder>& holders, size_t most_paths);

}  // namespace tenure::record
