#include "plan/graph.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure::plan {
namespace {

// The node that owns some bytes, which for a view is another.
struct Root {
  uint32_t node = 0;
  uint64_t offset = 0;
};

class Lowering {
 public:
  explicit Lowering(std::span<const Node> nodes) : nodes_(nodes), last_use_(nodes.size()) {
    for (uint32_t index = 0; index < nodes.size(); ++index) {
      const Node& node = nodes[index];
      check_node(nodes.first(index), node);
      roots_.push_back(node.view_of ? roots_[*node.view_of] : Root{index, 0});
      roots_.back().offset += node.view_offset;
      for (const uint32_t source : node.sources) use(source, index);
      use(index, node.output ? static_cast<int64_t>(nodes.size()) : index);
    }
    is_input_.resize(nodes.size());
    for (uint32_t index = 0; index < nodes.size(); ++index) {
      if (nodes[index].input) is_input_[roots_[index].node] = true;
    }
  }

  std::vector<Location> add_to(Problem& problem) {
    for (uint32_t index = 0; index < nodes_.size(); ++index) locations_.push_back(locate(index));
    for (Location& location : locations_) location.buffer += problem.buffers().size();
    for (Buffer& buffer : buffers_) problem.add(std::move(buffer));
    return std::move(locations_);
  }

 private:
  void use(uint32_t node, int64_t time) {
    int64_t& last = last_use_[roots_[node].node];
    last = std::max(last, time);
  }

  Location locate(uint32_t index) {
    const Node& node = nodes_[index];
    if (node.view_of) return {locations_[roots_[index].node].buffer, roots_[index].offset};
    const int64_t upper = last_use_[index] + 1;
    const auto source = std::ranges::find_if(node.may_overwrite, [&](uint32_t s) { return can_overwrite(index, s); });
    if (source == node.may_overwrite.end()) {
      buffers_.push_back({.id = node.name,
                          .lower = is_input_[index] ? 0 : index,
                          .upper = upper,
                          .size = node.size,
                          .alignment = node.alignment,
                          .space = node.space});
      return {buffers_.size() - 1, 0};
    }
    Buffer& buffer = buffers_[locations_[*source].buffer];
    if (node.size < buffer.size && buffer.upper < upper) buffer.gaps.push_back({buffer.upper, upper, 0, node.size});
    buffer.upper = upper;
    return locations_[*source];
  }

  bool can_overwrite(uint32_t index, uint32_t source) const {
    const Node& node = nodes_[index];
    const Root root = roots_[source];
    const Buffer& buffer = buffers_[locations_[source].buffer];
    // Another view of the same bytes might be read after they were written.
    const bool aliased = std::ranges::any_of(
        node.sources, [&](uint32_t other) { return other != source && roots_[other].node == root.node; });
    return !is_input_[index] && !aliased && last_use_[root.node] == index && root.offset == 0 &&
           node.size <= nodes_[root.node].size && node.space == buffer.space && buffer.alignment % node.alignment == 0;
  }

  std::span<const Node> nodes_;
  std::vector<Root> roots_;
  std::vector<int64_t> last_use_;  // by root
  std::vector<bool> is_input_;     // by root
  std::vector<Buffer> buffers_;
  std::vector<Location> locations_;
};

}  // namespace

void check_node(std::span<const Node> earlier, const Node& node) {
  const auto require = [&](bool condition, std::string_view fault) {
    if (!condition) throw InputError(strf("node '{}' {}", printable(node.name), fault));
  };
  if (earlier.size() >= kMaxBuffers) throw InputError(strf("there are more than {} nodes", with_commas(kMaxBuffers)));
  require(node.alignment > 0, "has alignment 0; 1 means any offset");
  for (const uint32_t source : node.sources)
    require(source < earlier.size(), "reads a node that does not come before it");
  for (const uint32_t source : node.may_overwrite) {
    require(std::ranges::count(node.sources, source) > 0, "is to overwrite a node that it does not read");
  }
  if (!node.view_of) return require(node.view_offset == 0, "has a view offset, but is no view");
  require(*node.view_of < earlier.size(), "is a view of a node that does not come before it");
  const uint64_t viewed = earlier[*node.view_of].size;
  require(node.size <= viewed && node.view_offset <= viewed - node.size, "reaches beyond the node that it views");
}

std::vector<Location> add_graph(Problem& problem, std::span<const Node> nodes) {
  return Lowering(nodes).add_to(problem);
}

}  // namespace tenure::plan
