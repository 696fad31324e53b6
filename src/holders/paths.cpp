#include "holders/paths.hpp"

#include <algorithm>

namespace tenure::holders {
namespace {

using record::kElement;
using record::PathStep;

constexpr size_t kMostSteps = 32;

record::Root root_of(Anchor anchor) {
  using enum record::Root;
  if (anchor == Anchor::kThread) return kThread;
  return anchor == Anchor::kHandle ? kHandle : anchor == Anchor::kLocal ? kLocal : kGlobal;
}

class PathBuilder {
 public:
  explicit PathBuilder(const Graph& graph) : graph_(graph) {}

  void follow(const Edge& edge, bool is_last) {
    const Node& node = graph_.nodes()[edge.to];
    if (edge.name) name_ = graph_.text(edge.name);
    if (edge.key) key_ = graph_.text(edge.key);
    if (node.role == Role::kHidden && !is_last) return;
    const bool is_element = name_ == kElement;
    has_passed_element_ |= is_element;
    // A collection that is no element of the one before it is that one's storage.
    const bool is_storage = node.role == Role::kCollection ? !is_element : node.role != Role::kPlain;
    if (!is_in_collection_ || !is_storage || is_last) show(node);
    if (node.limit) bound_ = {node.size, node.limit, static_cast<uint32_t>(holder.path.size() - 1)};
  }

  record::Holder holder;

 private:
  void show(const Node& node) {
    const bool is_element = is_in_collection_ && has_passed_element_;
    if (is_element && bound_.limit) holder.bound = bound_;
    append({graph_.text(node.type_name), is_element ? kElement : std::string(name_), std::string(key_)});
    is_in_collection_ = node.role == Role::kCollection || node.role == Role::kArray;
    has_passed_element_ = false;
    key_ = {};
    bound_ = {};
  }

  // The links of a list or a tree show once.
  void append(PathStep step) {
    std::vector<PathStep>& path = holder.path;
    if (step.name != kElement && std::ranges::count(path, step) >= 2) links_.push_back(step);
    if (std::ranges::count(links_, step)) path.erase(std::ranges::find(path, step), path.end());
    if (path.size() < kMostSteps) path.push_back(std::move(step));
  }

  const Graph& graph_;
  std::string_view name_;
  std::string_view key_;
  bool is_in_collection_ = false;
  bool has_passed_element_ = false;
  record::Bound bound_;
  std::vector<PathStep> links_;
};

}  // namespace

record::Holder path_to(const Graph& graph, NodeId owner) {
  // The middle of a longer one is a linked list, and would be left out anyway.
  constexpr size_t kEnds = 128;
  std::vector<const Edge*> route;
  for (const Node* node = &graph.nodes()[owner]; node->edge; node = &graph.nodes()[route.back()->from]) {
    if (route.size() == 3 * kEnds) route.erase(route.begin() + kEnds, route.begin() + 2 * kEnds);
    route.push_back(&graph.edges()[*node->edge]);
  }
  PathBuilder builder(graph);
  for (size_t at = route.size(); at-- > 0;) builder.follow(*route[at], at == 0);
  builder.holder.state = record::HolderState::kHeld;
  builder.holder.root = root_of(graph.nodes()[owner].origin);
  builder.holder.is_closed = graph.nodes()[owner].is_closed;
  return std::move(builder.holder);
}

}  // namespace tenure::holders
