// The planner in src/plan would pack a graph tighter. This predicts what ggml takes, gaps included.
#include <algorithm>

#include "base/arithmetic.hpp"
#include "model/graph.hpp"

namespace tenure::model {
namespace {

struct Range {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t size() const { return end - start; }
};

// Takes the smallest hole that is large enough, the highest of equals, or else grows.
class Arena {
 public:
  explicit Arena(uint64_t alignment) : alignment_(alignment) {}

  Range take(uint64_t bytes) {
    bytes = next_multiple(bytes, alignment_);
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->size() >= bytes && (best == holes_.end() || hole->size() <= best->size())) best = hole;
    }
    uint64_t& start = best == holes_.end() ? top_ : best->start;
    const Range taken{start, start + bytes};
    start = taken.end;
    if (best != holes_.end() && best->size() == 0) holes_.erase(best);
    peak_ = std::max(peak_, top_);
    return taken;
  }

  void give_back(Range range) {
    auto next = std::ranges::lower_bound(holes_, range.start, {}, &Range::start);
    if (next != holes_.end() && next->start == range.end) {
      range.end = next->end;
      next = holes_.erase(next);
    }
    if (next != holes_.begin() && std::prev(next)->end == range.start) {
      range.start = std::prev(next)->start;
      next = holes_.erase(std::prev(next));
    }
    if (range.end == top_) {
      top_ = range.start;
    } else {
      holes_.insert(next, range);
    }
  }

  uint64_t peak() const { return peak_; }

 private:
  uint64_t alignment_;
  std::vector<Range> holes_;
  uint64_t top_ = 0;
  uint64_t peak_ = 0;
};

struct Use {
  uint32_t readers = 0;  // still to run, directly or through a view
  Range memory;          // empty unless it holds some of the buffer now
};

class Replay {
 public:
  Replay(const Graph& graph, const Settings& settings) : graph_(graph), uses_(graph.tensors.size()) {
    for (size_t space = 0; space <= settings.gpu_layers.size(); ++space)
      arenas_.emplace_back(settings.alignment(space));
  }

  std::vector<uint64_t> run() {
    std::vector<TensorId> steps = graph_.steps;
    std::erase_if(steps, [&](TensorId id) { return graph_.tensors[id].role == Role::kView; });
    for (const TensorId step : steps) {
      for (const TensorId source : graph_.tensors[step].read()) ++uses_[graph_.owner_of(source)].readers;
    }
    for (const TensorId input : graph_.inputs) place(input);
    for (const TensorId step : steps) {
      place(step);
      for (const TensorId source : graph_.tensors[step].read()) finish_reading(graph_.owner_of(source));
    }
    std::vector<uint64_t> sizes(arenas_.size());
    std::ranges::transform(arenas_, sizes.begin(), &Arena::peak);
    return sizes;
  }

 private:
  void place(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    if (tensor.bytes == 0 || uses_[id].memory.size() > 0) return;
    for (const TensorId source : tensor.read()) {
      if (tensor.role == Role::kInPlace && can_overwrite(source, tensor.bytes)) {
        std::swap(uses_[id].memory, uses_[source].memory);
        return;
      }
    }
    uses_[id].memory = arenas_[*tensor.space].take(tensor.bytes);
  }

  // A view holds no memory, so ggml never overwrites through one.
  bool can_overwrite(TensorId id, uint64_t bytes) const {
    const Tensor& tensor = graph_.tensors[id];
    return uses_[id].memory.size() > 0 && uses_[id].readers == 1 && tensor.bytes == bytes && !tensor.kept;
  }

  void finish_reading(TensorId id) {
    Use& use = uses_[id];
    if (--use.readers > 0 || use.memory.size() == 0 || graph_.tensors[id].kept) return;
    arenas_[*graph_.tensors[id].space].give_back(use.memory);
    use.memory = {};
  }

  const Graph& graph_;
  std::vector<Use> uses_;
  std::vector<Arena> arenas_;
};

}  // namespace

std::vector<uint64_t> buffer_sizes(const Graph& graph, const Settings& settings) {
  return Replay(graph, settings).run();
}

}  // namespace tenure::model
