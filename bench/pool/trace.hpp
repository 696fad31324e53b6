// A recorded run of allocations. A line is `a ID BYTES`, `f ID`, or `r` at the end of a request.
#pragma once

#include <algorithm>
#include <fstream>
#include <sstream>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure::bench {

struct Trace {
  struct Step {
    uint64_t bytes;
    uint32_t slot;  // slots are reused, so that the replay's own table stays in the processor's cache
    bool frees;
  };

  std::vector<Step> steps;
  uint32_t slots = 0;
  uint64_t peak_bytes = 0;

  size_t pairs() const { return steps.size() / 2; }
};

// Blocks that the file leaves live are freed at the end, so that it can be replayed again. Throws InputError.
inline Trace read_trace(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw InputError(strf("cannot read {}: {}", printable(path), errno_text(errno)));
  Trace trace;
  std::unordered_map<std::string, Trace::Step> live;
  std::vector<uint32_t> spare_slots;
  uint64_t live_bytes = 0;
  size_t number = 0;
  for (std::string line; ++number, std::getline(file, line);) {
    const auto refuse = [&](const char* reason) {
      throw InputError(strf("{}:{}: {}", printable(path), number, reason));
    };
    std::istringstream words(line);
    std::string kind;
    std::string id;
    int64_t bytes = 0;
    if (!(words >> kind) || kind == "r") continue;
    if (kind == "a" && words >> id >> bytes && bytes >= 0 && (words >> std::ws).eof()) {
      if (spare_slots.empty()) spare_slots.push_back(trace.slots++);
      trace.steps.push_back({static_cast<uint64_t>(bytes), spare_slots.back(), false});
      spare_slots.pop_back();
      if (!live.emplace(id, trace.steps.back()).second) refuse("this block is already live");
      live_bytes += trace.steps.back().bytes;
      trace.peak_bytes = std::max(trace.peak_bytes, live_bytes);
    } else if (kind == "f" && words >> id) {
      const auto block = live.extract(id);
      if (!block) refuse("this block is not live");
      trace.steps.push_back({block.mapped().bytes, block.mapped().slot, true});
      spare_slots.push_back(block.mapped().slot);
      live_bytes -= block.mapped().bytes;
    } else {
      refuse("expected `a ID BYTES`, `f ID` or `r`");
    }
  }
  for (const auto& [id, step] : live) trace.steps.push_back({step.bytes, step.slot, true});
  if (trace.peak_bytes == 0) throw InputError(printable(path) + " allocates nothing");
  return trace;
}

}  // namespace tenure::bench
