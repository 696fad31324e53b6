#include "holders/attribution.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>

namespace tenure::holders {
namespace {

// What keeps an object alive comes before what only waits to free it.
enum Standing : uint8_t { kRooted, kUnseen, kDead, kStandings };

Standing standing_of(const Node& node) {
  return node.origin == Anchor::kCollector ? kDead : node.origin == Anchor::kOutside ? kUnseen : kRooted;
}

struct Reach {
  NodeId owner = 0;
  uint32_t hops = UINT32_MAX;
  uint8_t family = 0;  // of the last object on the way

  explicit operator bool() const { return hops != UINT32_MAX; }
};

using Reaches = std::array<Reach, kStandings>;

enum class AtObjects : uint8_t { kGoOn, kStop };

// For each target. Breadth first, so it gets the nearest owner, and of those the one with the best route.
std::vector<Reach> spread(const Surroundings& surroundings, const Graph& graph,
                          const std::function<bool(NodeId)>& may_own, AtObjects at_objects = AtObjects::kGoOn) {
  PageVector<Claim> claims;
  std::ranges::copy_if(graph.claims(), std::back_inserter(claims), may_own, &Claim::owner);
  std::ranges::sort(claims, {}, [&](const Claim& claim) {
    return std::pair(graph.nodes()[claim.owner].is_number, graph.nodes()[claim.owner].cost);
  });
  PageVector<Reach> reaches(surroundings.first.size() - 1);
  PageVector<BlockId> queue;
  const auto arrive = [&](BlockId block, Reach reach) {
    const uint8_t family = surroundings.families[block];
    if (reaches[block] || (family && family == reach.family)) return;
    reaches[block] = {reach.owner, reach.hops, family ? family : reach.family};
    if (!family || at_objects == AtObjects::kGoOn) queue.push_back(block);
  };
  size_t next = 0;
  // What may be a stale word gets only what nothing else leads to.
  for (const bool is_doubtful : {false, true}) {
    for (const Claim& claim : claims) {
      if (graph.nodes()[claim.owner].is_doubtful == is_doubtful) arrive(claim.block, {claim.owner, 0});
    }
    for (; next < queue.size(); ++next) {
      const BlockId block = queue[next];
      for (uint32_t at = surroundings.first[block]; at < surroundings.first[block + 1]; ++at)
        arrive(surroundings.pointers[at], {reaches[block].owner, reaches[block].hops + 1, reaches[block].family});
    }
  }
  std::vector<Reach> of_targets;
  of_targets.reserve(surroundings.of_targets.size());
  for (const BlockId block : surroundings.of_targets) of_targets.push_back(reaches[block]);
  return of_targets;
}

// Where stale words abound, they lead from libraries and from the program alike, in a few more steps than a wrapper
// needs. Neither way then says who holds the target.
void drop_shared_ways_from_libraries(std::span<Reaches> reaches, const Surroundings& surroundings, const Graph& graph) {
  constexpr uint32_t kMostHopsInWrapper = 4;
  const auto is_in_doubt = [&](const Reaches& one) {
    const Reach& reach = one[kRooted];
    return reach && reach.hops > kMostHopsInWrapper && graph.nodes()[reach.owner].origin == Anchor::kLibraryGlobal;
  };
  if (std::ranges::none_of(reaches, is_in_doubt)) return;
  const std::vector<Reach> own =
      spread(surroundings, graph, [&](NodeId owner) { return graph.nodes()[owner].origin == Anchor::kOwnGlobal; });
  for (size_t at = 0; at < reaches.size(); ++at) {
    if (own[at] && is_in_doubt(reaches[at]))
      reaches[at][kRooted] = own[at].hops <= kMostHopsInWrapper ? own[at] : Reach{};
  }
}

// Some stale word leads into the middle of any long chain, such as autograd's, and so is nearer than its head.
void pass_over_shortcuts(std::span<Reaches> reaches, const Surroundings& surroundings, const Graph& graph) {
  const auto origin_of = [&](NodeId owner) { return graph.nodes()[owner].origin; };
  const auto is_far = [](const Reach& reach) { return reach && reach.hops > kLongestWay; };
  const auto search_again = [&](const std::function<bool(const Reaches&)>& is_in_doubt,
                                const std::function<bool(NodeId)>& may_own, AtObjects at_objects) {
    if (std::ranges::none_of(reaches, is_in_doubt)) return;
    const std::vector<Reach> better = spread(surroundings, graph, may_own, at_objects);
    for (size_t at = 0; at < reaches.size(); ++at) {
      if (better[at] && is_in_doubt(reaches[at])) reaches[at][kRooted] = better[at];
    }
  };

  const auto is_own = [&](NodeId owner) { return origin_of(owner) == Anchor::kOwnGlobal; };
  const auto is_programs = [&](NodeId owner) {
    const Node& node = graph.nodes()[owner];
    return standing_of(node) == kRooted && node.origin != Anchor::kLibraryGlobal && !node.is_doubtful;
  };

  // A library has so many objects that its long ways count for nothing.
  const auto is_far_from_library = [&](const Reaches& one) {
    return is_far(one[kRooted]) && origin_of(one[kRooted].owner) == Anchor::kLibraryGlobal;
  };
  search_again(is_far_from_library, is_own, AtObjects::kGoOn);
  drop_shared_ways_from_libraries(reaches, surroundings, graph);
  for (Reaches& one : reaches) {
    if (is_far_from_library(one)) one[kRooted] = {};
    // So has native code, which keeps such things as what id() once gave. They still cast doubt on garbage.
    if (is_far(one[kUnseen]) && (one[kRooted] || !one[kDead])) one[kUnseen] = {};
  }

  // A shortcut through one of an engine's objects bars the way to all of its family further on.
  search_again([](const Reaches& one) { return !one[kRooted] && !one[kUnseen] && !one[kDead]; }, is_programs,
               AtObjects::kStop);

  // The head of a chain has its first links nearby.
  std::set<NodeId> heads;
  for (const Reaches& one : reaches) {
    if (one[kRooted] && !is_far(one[kRooted]) && is_programs(one[kRooted].owner)) heads.insert(one[kRooted].owner);
  }
  search_again([&](const Reaches& one) { return is_far(one[kRooted]) && !heads.contains(one[kRooted].owner); },
               [&](NodeId owner) { return heads.contains(owner); }, AtObjects::kStop);
}

struct Support {
  size_t targets = 0;
  double bytes = 0;

  void add(const Target& target) { *this = {targets + 1, bytes + target.bytes}; }
  bool is_share_of(const Support& whole, unsigned parts) const {
    return targets * parts >= whole.targets || (bytes > 0 && bytes * parts >= whole.bytes);
  }
};

// The evidence among one suspect's targets.
class Evidence {
 public:
  Evidence(const Graph& graph, unsigned sure_hops) : graph_(graph), sure_hops_(sure_hops) {}

  void add(const Target& target, const Reaches& reaches) {
    all_.add(target);
    std::set<uint64_t> types;
    for (const Reach& reach : reaches) {
      if (reach && !is_through_stale_words(reach)) types.insert(type_of(reach));
      if (reach) owners_by_type_[type_of(reach)].insert(reach.owner);
      if (reach) by_root_[root_of(reach.owner)].add(target);
    }
    for (const uint64_t type : types) by_type_[type].add(target);
  }

  std::optional<NodeId> owner_among(const Reaches& reaches) {
    const Reach& nearest = *std::ranges::min_element(reaches, {}, &Reach::hops);
    for (const Reach& reach : reaches) {
      if (reach && (reach.hops == nearest.hops ? is_credible(reach) : outweighs(reach, nearest))) return reach.owner;
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kFewTargets = 20;
  static constexpr uint32_t kMostHopsFromDoubt = 3;

  uint64_t type_of(const Reach& reach) const { return graph_.nodes()[reach.owner].type; }

  // The name of its first edge, within its kind of anchor.
  uint64_t root_of(NodeId owner) {
    const auto [known, is_new] = roots_.try_emplace(owner, static_cast<uint64_t>(graph_.nodes()[owner].origin) << 32);
    if (!is_new || standing_of(graph_.nodes()[owner]) != kRooted) return known->second;
    TextId name = 0;
    for (const Node* node = &graph_.nodes()[owner]; node->edge;) {
      const Edge& edge = graph_.edges()[*node->edge];
      if (edge.name) name = edge.name;
      node = &graph_.nodes()[edge.from];
    }
    return known->second |= name;
  }

  // A long way means ownership only where many wrappers each lead to a part.
  bool is_along_a_list(const Reach& reach) {
    const size_t owners = owners_by_type_[type_of(reach)].size();
    return reach.hops > sure_hops_ && (reach.hops > kLongestWay || owners < std::max<size_t>(3, all_.targets / 16));
  }

  // The insides of an engine's objects are full of stale words, which lead from one to the next.
  bool is_through_stale_words(const Reach& reach) const {
    return reach.family && reach.hops > kMostHopsFromDoubt && graph_.nodes()[reach.owner].is_doubtful;
  }

  bool is_credible(const Reach& reach) {
    const Support& alike = by_type_[type_of(reach)];
    if (reach.hops == 0 && !graph_.nodes()[reach.owner].is_doubtful)
      return alike.targets > 1 || alike.is_share_of(all_, 10);
    if (is_through_stale_words(reach)) return false;
    // A variable that leads to such objects through others has most of them, and a stale word only a few.
    if (reach.family && reach.hops > 0 && graph_.nodes()[reach.owner].is_doubtful &&
        alike.targets * 3 < all_.targets * 2)
      return false;
    if (is_along_a_list(reach)) return false;
    const Support& together = by_root_[root_of(reach.owner)];
    return alike.is_share_of(all_, 4) &&
           (together.targets > 1 || all_.targets < kFewTargets || together.is_share_of(all_, 4));
  }

  // A library may have a table of all its objects, which leads to each of them and holds none.
  bool outweighs(const Reach& far, const Reach& nearest) {
    const bool are_many = owners_by_type_[type_of(far)].size() > 1 || all_.targets == 1;
    // C++ may keep the nearer one alive on behalf of the other, as a tensor does its storage.
    if (are_many && graph_.nodes()[nearest.owner].is_cut && standing_of(graph_.nodes()[far.owner]) == kRooted)
      return is_credible(far);
    return !is_along_a_list(far) && by_root_[root_of(far.owner)].is_share_of(all_, 4) &&
           (type_of(far) == type_of(nearest) || !is_credible(nearest));
  }

  const Graph& graph_;
  unsigned sure_hops_;
  Support all_;
  std::map<uint64_t, Support> by_type_;
  std::map<uint64_t, std::set<NodeId>> owners_by_type_;
  std::map<uint64_t, Support> by_root_;
  std::map<NodeId, uint64_t> roots_;
};

}  // namespace

std::vector<std::optional<NodeId>> find_owners(std::span<const Target> targets, const Surroundings& surroundings,
                                               const Graph& graph, unsigned sure_hops) {
  std::vector<Reaches> reaches(targets.size());
  for (const Standing standing : {kRooted, kUnseen, kDead}) {
    const std::vector<Reach> nearest =
        spread(surroundings, graph, [&](NodeId owner) { return standing_of(graph.nodes()[owner]) == standing; });
    for (size_t at = 0; at < targets.size(); ++at) reaches[at][standing] = nearest[at];
  }
  pass_over_shortcuts(reaches, surroundings, graph);
  std::vector<std::optional<NodeId>> owners;
  while (owners.size() < targets.size()) {
    Evidence evidence(graph, sure_hops);
    size_t end = owners.size();
    for (; end < targets.size() && targets[end].suspect == targets[owners.size()].suspect; ++end)
      evidence.add(targets[end], reaches[end]);
    while (owners.size() < end) owners.push_back(evidence.owner_among(reaches[owners.size()]));
  }
  return owners;
}

}  // namespace tenure::holders
