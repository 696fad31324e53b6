#include "holders/graph.hpp"

#include <algorithm>
#include <map>
#include <queue>

#include "base/stack.hpp"

namespace tenure::holders {
namespace {

constexpr uint8_t kMostPasses = 24;
constexpr uint16_t kMostReferrers = 512;
// A pass follows up what it has just found, but not so far that it runs away from a root that is near.
constexpr uint8_t kLongestLead = 4;
constexpr uint8_t kLongChain = 6;
constexpr size_t kLongestText = 200;

// In steps. A bounded container is seldom why memory grows.
constexpr uint32_t kAnchorCosts[] = {0, 0, 6, 8, 30, 30, 1 << 24, 1 << 28};
constexpr uint32_t kBoundCost = 8;
constexpr uint32_t kNoRouteCost = 1 << 30;
constexpr uint32_t kLittleCost = 30;

uint32_t cost_of(Anchor anchor) { return kAnchorCosts[static_cast<size_t>(anchor)]; }

}  // namespace

Graph::Graph() : filter_((1 << kHashBits) / 64), table_(1 << kHashBits), referrers_(1 << 16) {
  nodes_.reserve(kMostNodes);
  edges_.reserve(kMostEdges);
  claims_.reserve(kMostClaims);
}

std::optional<NodeId> Graph::add(uint64_t object, uint64_t type, Anchor anchor) noexcept {
  if (nodes_.size() == kMostNodes) return std::nullopt;
  nodes_.push_back(
      {.object = object, .type = type, .anchor = anchor, .is_open = anchor == Anchor::kNone, .pass = pass_});
  if (object) {
    size_t at = hash_of(object);
    filter_[at / 64] |= uint64_t{1} << at % 64;
    while (table_[at]) at = (at + 1) % table_.size();
    table_[at] = static_cast<NodeId>(nodes_.size());
  }
  return nodes_.size() - 1;
}

std::optional<NodeId> Graph::look_up(uint64_t object) const noexcept {
  for (size_t at = hash_of(object); table_[at]; at = (at + 1) % table_.size()) {
    if (nodes_[table_[at] - 1].object == object) return table_[at] - 1;
  }
  return std::nullopt;
}

bool Graph::claim(NodeId owner, BlockId block) noexcept {
  // The rest is for their referrers.
  has_overflowed_ |= claims_.size() == kMostClaims || owner >= kMostNodes / 2;
  if (!has_overflowed_) claims_.push_back({owner, block});
  return !has_overflowed_;
}

std::optional<NodeId> Graph::add_referrer(NodeId of, uint64_t object, uint64_t type, Anchor anchor) noexcept {
  Node& known = nodes_[of];
  uint16_t& alike = referrers_[mix(type, uint64_t{of} << 48) % referrers_.size()];
  const bool is_crowded = anchor == Anchor::kNone && alike == kMostReferrers;
  const std::optional<NodeId> id = is_crowded ? std::nullopt : add(object, type, anchor);
  known.is_cut |= !id;
  if (!id || anchor != Anchor::kNone) return id;
  ++alike;
  Node& added = nodes_[*id];
  const bool is_link = type == known.type;
  added.chain = is_link ? std::min<uint8_t>(known.chain + 1, kLongChain) : 0;
  added.lead = (known.pass == pass_ ? known.lead : 0) + !is_link;
  added.is_open = added.lead <= kLongestLead;
  return id;
}

void Graph::link(NodeId from, NodeId to, uint64_t slot) noexcept {
  if (edges_.size() == kMostEdges) {
    nodes_[to].is_cut = true;
  } else {
    edges_.push_back({from, to, slot});
  }
}

void Graph::drop_claims_of(std::span<const NodeId> sorted_owners) {
  std::erase_if(claims_, [&](const Claim& claim) { return std::ranges::binary_search(sorted_owners, claim.owner); });
}

// Dijkstra's search, from all anchors at once.
void Graph::find_routes(Anchor for_unreached) {
  const auto order = [](const Edge& edge) { return std::tuple(edge.from, edge.to, edge.slot); };
  std::ranges::sort(edges_, {}, order);
  edges_.erase(std::ranges::unique(edges_, {}, order).begin(), edges_.end());

  using Step = std::pair<uint32_t, NodeId>;
  std::priority_queue<Step, PageVector<Step>, std::greater<>> pending;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    Node& node = nodes_[id];
    const bool is_partial = node.is_cut || !node.is_complete;
    node.origin = node.anchor != Anchor::kNone ? node.anchor : is_partial ? Anchor::kOutside : for_unreached;
    // Any route is better than none, even one from the collector.
    node.cost = node.anchor == Anchor::kNone && !is_partial ? kNoRouteCost : cost_of(node.origin);
    node.edge.reset();
    pending.emplace(node.cost, id);
  }
  while (!pending.empty()) {
    const auto [cost, id] = pending.top();
    pending.pop();
    if (cost != nodes_[id].cost) continue;
    const uint32_t onward = cost + 1 + (nodes_[id].limit ? kBoundCost : 0);
    for (const Edge& edge : std::ranges::equal_range(edges_, id, {}, &Edge::from)) {
      Node& next = nodes_[edge.to];
      const uint32_t further = onward + (edge.tells_little ? kLittleCost : 0);
      if (further >= next.cost) continue;
      next.origin = nodes_[id].origin;
      next.cost = further;
      next.edge = &edge - edges_.data();
      pending.emplace(further, edge.to);
    }
  }
}

// Once it is known to be held, only a few more passes look for a more telling root.
bool Graph::is_settled(Node& owner) {
  if (owner.origin >= Anchor::kOutside) return false;
  const int patience = owner.origin == Anchor::kOwnGlobal                   ? 0
                       : owner.origin <= Anchor::kThread                    ? 3
                       : owner.cost < cost_of(Anchor::kLocal) + kLittleCost ? 6
                                                                            : 10;
  owner.passes_held += owner.passes_held <= patience;
  return owner.passes_held > patience;
}

bool Graph::wants_another_pass() {
  for (Node& node : nodes_) {
    node.is_complete |= node.is_open && node.pass < pass_;
    node.is_open = false;
  }
  std::ranges::fill(referrers_, 0);
  if (++pass_ > kMostPasses) return false;
  find_routes(Anchor::kOutside);

  std::vector<bool> is_seen(nodes_.size());
  PageVector<NodeId> pending;
  for (const Claim& claim : claims_) {
    if (!is_seen[claim.owner] && !is_settled(nodes_[claim.owner])) pending.push_back(claim.owner);
    is_seen[claim.owner] = true;
  }
  return open_towards(std::move(pending), false);
}

bool Graph::reopen_dead_ends() {
  if (pass_ > kMostPasses) return false;
  find_routes(Anchor::kOutside);
  PageVector<NodeId> pending;
  for (const Claim& claim : claims_) {
    if (nodes_[claim.owner].origin == Anchor::kOutside) pending.push_back(claim.owner);
  }
  // A few are work in flight that has ended.
  return pending.size() * 10 > claims_.size() && open_towards(std::move(pending), true);
}

bool Graph::open_towards(PageVector<NodeId> pending, bool again) {
  std::ranges::sort(edges_, {}, &Edge::to);
  std::vector<bool> is_seen(nodes_.size());
  bool has_open = false;
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (is_seen[id]) continue;
    is_seen[id] = true;
    if (again) nodes_[id].is_complete = false;
    has_open |= nodes_[id].is_open = !nodes_[id].is_complete && nodes_[id].anchor == Anchor::kNone;
    for (const Edge& edge : std::ranges::equal_range(edges_, id, {}, &Edge::to)) pending.push_back(edge.from);
  }
  return has_open;
}

std::map<uint64_t, uint32_t> Graph::dead_ends() const {
  PageVector<uint32_t> referents(nodes_.size());
  std::vector<bool> has_referrer(nodes_.size());
  for (const Edge& edge : edges_) {
    ++referents[edge.from];
    has_referrer[edge.to] = true;
  }
  std::map<uint64_t, uint32_t> types;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (!has_referrer[id] && referents[id] && nodes_[id].anchor == Anchor::kNone)
      types[nodes_[id].type] = std::max(types[nodes_[id].type], referents[id]);
  }
  return types;
}

std::optional<uint64_t> Graph::type_of_long_chain() const {
  std::map<uint64_t, size_t> ends;
  size_t open = 0;
  for (const Node& node : nodes_) {
    open += node.is_open;
    if (node.is_open && node.chain == kLongChain) ++ends[node.type];
  }
  const auto commonest = std::ranges::max_element(ends, {}, [](const auto& entry) { return entry.second; });
  return commonest != ends.end() && commonest->second * 4 >= open ? std::optional(commonest->first) : std::nullopt;
}

std::vector<Edge*> Graph::choose_routes(Anchor for_unreached) {
  find_routes(for_unreached);
  std::vector<bool> is_taken(nodes_.size());
  std::vector<Edge*> taken;
  for (const Claim& claim : claims_) {
    if (nodes_[claim.owner].origin >= Anchor::kOutside) continue;
    for (NodeId id = claim.owner; nodes_[id].edge && !is_taken[id]; id = taken.back()->from) {
      is_taken[id] = true;
      taken.push_back(&edges_[*nodes_[id].edge]);
    }
  }
  std::ranges::sort(taken, {}, [&](const Edge* edge) { return std::pair(nodes_[edge->from].cost, edge->from); });
  return taken;
}

TextId Graph::intern(std::string_view text) {
  text = text.substr(0, kLongestText);
  if (const auto known = text_ids_.find(text); known != text_ids_.end()) return known->second;
  const auto id = static_cast<TextId>(texts_.size());
  text_ids_.emplace(texts_.emplace_back(text), id);
  return id;
}

}  // namespace tenure::holders
