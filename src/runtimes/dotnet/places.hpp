// Turns what the managed walker sees into stacks with lines.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "base/stack.hpp"

namespace tenure::runtimes::dotnet {

struct Call {
  const char* function;
  const char* assembly;  // its path, or where it would be if the program were not a single file
  uint64_t version;      // of the assembly, since a plug-in may be replaced
  uint32_t method_token;
  int32_t il_offset;  // negative if it is not known
};

// Thread-safe. A forked child takes no C# stacks, so it needs no care at fork.
class Places {
 public:
  Frame frame_at(const Call& call);

  // Once the JIT has inlined a method, its frame is missing, and one site would turn into two. So a stack that is an
  // earlier one with frames left out is taken for that one.
  StackId add(StackTable& table, std::span<const Frame> frames);

 private:
  struct Seen {
    std::vector<uint64_t> frames;
    std::vector<uint64_t> with_lines;
    StackId id = StackId::kUnknown;
  };

  std::shared_ptr<const std::string> pdb_of(const Call& call);

  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<const std::string>> pdbs_;
  size_t pdb_bytes_ = 0;
  std::unordered_map<uint64_t, Frame> frames_;
  std::unordered_map<uint64_t, StackId> stacks_;
  std::deque<Seen> seen_;
};

}  // namespace tenure::runtimes::dotnet
