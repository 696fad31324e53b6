// What a model of any format takes in one memory space.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenure::model {

// Memory spaces are numbered: the host, then each GPU.
using Space = uint8_t;
inline constexpr Space kHost = 0;
inline constexpr Space kFirstGpu = 1;
inline constexpr size_t kMaxGpus = 15;

// A part that is not known is 0.
struct Need {
  uint64_t weights = 0;
  uint64_t kv = 0;  // with recurrent state
  uint64_t compute = 0;
  uint64_t projector = 0;     // its weights and compute buffer
  uint64_t draft = 0;         // all of a draft model
  uint64_t prompt_cache = 0;  // the most that llama-server keeps of earlier prompts
  uint64_t engine = 0;        // what a loaded model holds beyond its weights
  uint64_t loading = 0;       // by how much the load's peak passes all the rest
  uint64_t overhead = 0;      // an allowance for a GPU's runtime

  uint64_t certain() const { return weights + kv; }
  uint64_t total() const {
    return certain() + compute + projector + draft + prompt_cache + engine + loading + overhead;
  }
};

// In bytes, for each space.
using Capacities = std::vector<uint64_t>;

inline bool fits(const std::vector<Need>& needs, const Capacities& capacities) {
  for (size_t space = 0; space < needs.size(); ++space) {
    if (needs[space].total() > capacities[space]) return false;
  }
  return true;
}

}  // namespace tenure::model
