// The part of a managed heap that lies between its roots and the owners of native memory. Keeping a whole heap's edges
// would take as much memory again, so a runtime finds this part backwards: in each pass over its objects, it adds those
// that refer to what has been found so far.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "base/pages.hpp"

namespace tenure::holders {

using NodeId = uint32_t;
using BlockId = uint32_t;  // see Surroundings
using TextId = uint32_t;   // zero is the empty text

// A node at which paths begin, such as a class or a module. The most telling come first.
enum class Anchor : uint8_t {
  kNone,
  kOwnGlobal,
  kLibraryGlobal,
  kThread,
  kHandle,
  kLocal,
  kOutside,    // something that the walk did not see
  kCollector,  // it keeps only what is dead
};

// How a node shows in a path.
enum class Role : uint8_t {
  kPlain,
  kCollection,  // its insides are left out
  kArray,       // a collection, or the inside of one
  kInside,      // left out within a collection
  kHidden,      // always left out. A step takes the last name before it
};

struct Node {
  uint64_t object;  // these two mean something to the runtime alone
  uint64_t type;
  Anchor anchor;

  // The runtime describes it, once the search has ended.
  Role role = Role::kPlain;
  bool is_closed = false;
  bool is_doubtful = false;  // it may be a stale word, and no reference
  bool is_number = false;    // a boxed address, as a library has them in a table of its objects
  bool is_cut = false;       // it has referrers that are not in the graph
  TextId type_name = 0;
  uint64_t size = 0;
  uint64_t limit = 0;

  // The search's.
  bool is_open = false;
  bool is_complete = false;  // it was open for a whole pass
  uint8_t pass = 0;          // in which it was found
  uint8_t lead = 0;          // its distance from what was known when that began
  uint8_t chain = 0;         // how many of its type follow it
  uint8_t passes_held = 0;

  // Its best route.
  Anchor origin = Anchor::kNone;
  uint32_t cost = 0;
  std::optional<uint32_t> edge;
};

struct Edge {
  NodeId from;
  NodeId to;
  uint64_t slot;  // which field or element, in the runtime's terms
  TextId name = 0;
  TextId key = 0;
  bool tells_little = false;  // such as a variable in a library's method
};

// An object has the address of a block.
struct Claim {
  NodeId owner;
  BlockId block;
};

// The calls that a pass needs neither allocate nor throw, since a runtime makes them from its collector's callbacks.
class Graph {
 public:
  static constexpr size_t kMostNodes = 100'000;
  static constexpr size_t kMostEdges = 400'000;
  static constexpr size_t kMostClaims = 200'000;

  Graph();

  // Nothing once it is full. Objects other than zero can be found again.
  std::optional<NodeId> add(uint64_t object, uint64_t type, Anchor anchor = Anchor::kNone) noexcept;
  std::optional<NodeId> find(uint64_t object) const noexcept {
    return filter_[hash_of(object) / 64] >> hash_of(object) % 64 & 1 ? look_up(object) : std::nullopt;
  }
  bool claim(NodeId owner, BlockId block) noexcept;

  bool is_open(NodeId node) const noexcept { return nodes_[node].is_open; }
  // Adds an object that refers to an open node, unless many of its type do.
  std::optional<NodeId> add_referrer(NodeId of, uint64_t object, uint64_t type, Anchor anchor = Anchor::kNone) noexcept;
  void link(NodeId from, NodeId to, uint64_t slot) noexcept;

  // Call it after each whole pass. False if another would tell nothing.
  bool wants_another_pass();
  // Where the program runs between passes, it may replace what was found, as a map does its table. If an owner is
  // unreached, the next pass looks again at all that leads to it. False if none is.
  bool reopen_dead_ends();
  // Of the nodes that nothing is known to refer to: for each type, the most that one of them refers to.
  std::map<uint64_t, uint32_t> dead_ends() const;
  // The type of a linked list that holds the search up, since each pass gets only one link further.
  std::optional<uint64_t> type_of_long_chain() const;

  // After the search: gives each node its route. Returns the edges of the owners' routes, each after those before it.
  std::vector<Edge*> choose_routes(Anchor for_unreached);

  std::span<Node> nodes() { return nodes_; }
  std::span<const Node> nodes() const { return nodes_; }
  std::span<Edge> edges() { return edges_; }
  std::span<const Edge> edges() const { return edges_; }
  std::span<const Claim> claims() const { return claims_; }
  void drop_claims_of(std::span<const NodeId> sorted_owners);
  // Whether an owner had to be left out.
  bool has_overflowed() const { return has_overflowed_; }

  TextId intern(std::string_view text);
  const std::string& text(TextId id) const { return texts_[id]; }

 private:
  static constexpr unsigned kHashBits = 18;

  static size_t hash_of(uint64_t object) { return object * 0x9e3779b97f4a7c15 >> (64 - kHashBits); }
  std::optional<NodeId> look_up(uint64_t object) const noexcept;
  void find_routes(Anchor for_unreached);
  bool is_settled(Node& owner);
  bool open_towards(PageVector<NodeId> pending, bool again);

  PageVector<Node> nodes_;
  PageVector<Edge> edges_;
  PageVector<Claim> claims_;
  PageVector<uint64_t> filter_;
  PageVector<NodeId> table_;  // one more than the node
  PageVector<uint16_t> referrers_;
  uint8_t pass_ = 0;
  bool has_overflowed_ = false;
  std::deque<std::string> texts_{1};
  std::unordered_map<std::string_view, TextId> text_ids_{{"", 0}};
};

}  // namespace tenure::holders
