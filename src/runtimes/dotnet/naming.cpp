#include "runtimes/dotnet/naming.hpp"

#include <cstring>

#include "base/system.hpp"
#include "base/text.hpp"
#include "base/utf16.hpp"

namespace tenure::runtimes::dotnet {
namespace {

using holders::Anchor;
using holders::Edge;
using holders::Node;
using holders::Role;

constexpr uint8_t kBoolean = 0x02, kTypeParameter = 0x13, kGeneric = 0x15;
constexpr std::string_view kElementFields[] = {"_value", "val", "item", "Item", "_key", "key", "_target"};

template <class Value>
Value read(uintptr_t address) {
  Value value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

// An object begins with its class. The collector may have flags in there.
Id class_of(Id object) { return read<Id>(object) & ~Id{7}; }

bool is_closed(const Type& type, Node& node) {
  constexpr int32_t kClosed = 1, kDisposed = 2;
  if (const Field* state = type.is_safe_handle ? type.field("_state") : nullptr) {
    node.is_closed = read<int32_t>(node.object + state->offset) & kDisposed;
    return read<int32_t>(node.object + state->offset) & kClosed;
  }
  return !type.is_struct && std::ranges::any_of(type.fields, [&](const Field& field) {
    return field.element_type == kBoolean && holders::means_closed(field.name) &&
           read<bool>(node.object + field.offset);
  });
}

class Naming {
 public:
  Naming(Types& types, holders::Search& search) : types_(types), search_(search), graph_(search.graph) {}

  // MemoryCache keeps its size in itself up to .NET 6, and in a part from then on.
  void read_bound(Node& cache) {
    const Id state = part(cache.object, "_coherentState");
    const int64_t size = number(state ? state : cache.object, "_cacheSize");
    const int64_t limit = number(part(cache.object, "_options"), "_sizeLimit");
    if (size <= 0 || limit <= 0) return;
    cache.size = static_cast<uint64_t>(size);
    cache.limit = static_cast<uint64_t>(limit);
  }

  void name_field(Edge& edge) {
    const Node& from = graph_.nodes()[edge.from];
    const Type& type = types_[from.type];
    if (type.element) {
      const uint64_t into_element = (edge.slot - kFirstElement) % std::max(element_size_of(from.type), 1U);
      edge.name = graph_.intern(record::kElement);
      if (types_[type.element].is_struct) name_key(edge, types_[type.element], from.object + edge.slot - into_element);
      return;
    }
    const Field* field = type.field_at(edge.slot - (type.is_struct ? sizeof(Id) : 0));
    // An async method's variables lie in a struct, inside the task that runs it.
    if (field && field->name == "StateMachine" && !type.arguments.empty() && types_[type.arguments.back()].is_struct)
      field = types_[type.arguments.back()].field_at(edge.slot - field->offset);
    const bool is_element = field && type.role != Role::kPlain && std::ranges::count(kElementFields, field->name);
    edge.name = graph_.intern(is_element ? record::kElement : field ? field->declarer + "." + field->name : "a field");
    if (is_element) name_key(edge, type, from.object);
  }

 private:
  Id part(Id object, std::string_view name) {
    const Field* field = types_[class_of(object)].field(name);
    return field ? read<Id>(object + field->offset) : 0;
  }

  // A `long?` has a flag first.
  int64_t number(Id object, std::string_view name) {
    const Field* field = object ? types_[class_of(object)].field(name) : nullptr;
    if (!field) return 0;
    const uintptr_t address = object + field->offset;
    const bool is_optional = field->element_type == kGeneric;
    return is_optional ? (read<bool>(address) ? read<int64_t>(address + sizeof(int64_t)) : 0) : read<int64_t>(address);
  }

  void name_key(Edge& edge, const Type& entry, uintptr_t address) {
    const Field* field = entry.field("key") ? entry.field("key") : entry.field("_key");
    if (!search_.wants_keys || !field || field->element_type != kTypeParameter || entry.arguments.empty()) return;
    const std::string& type = types_[entry.arguments.front()].name;
    address += field->offset;
    if (type == "System.Int32") edge.key = graph_.intern(std::to_string(read<int32_t>(address)));
    if (type == "System.Int64") edge.key = graph_.intern(std::to_string(read<int64_t>(address)));
    // Through the kernel, since the key may be of another of the entry's type parameters.
    const Id text = type == "System.String" ? read<Id>(address) : 0;
    struct {
      Id type = 0;
      uint32_t length = 0;
      char16_t letters[holders::kLongestKey];
    } copy;
    if (!text || system::read_memory(text, &copy, sizeof copy) != sizeof copy ||
        (copy.type & ~Id{7}) != entry.arguments.front())
      return;
    edge.key =
        graph_.intern(strf("\"{}\"", to_utf8({copy.letters, std::min<size_t>(copy.length, holders::kLongestKey)})));
  }

  Types& types_;
  holders::Search& search_;
  holders::Graph& graph_;
};

}  // namespace

void drop_closed_owners(Types& types, holders::Graph& graph) {
  std::vector<holders::NodeId> closed;
  for (const holders::Claim& claim : graph.claims()) {
    Node& node = graph.nodes()[claim.owner];
    if (node.object && is_closed(types[node.type], node)) closed.push_back(claim.owner);
  }
  std::ranges::sort(closed);
  graph.drop_claims_of(closed);
}

void describe(Types& types, std::span<const StaticField> statics, holders::Search& search) {
  holders::Graph& graph = search.graph;
  Naming naming(types, search);
  for (Node& node : graph.nodes()) {
    if (node.anchor != Anchor::kNone) continue;
    const Type& type = types[node.type];
    node.type_name = graph.intern(node.object ? type.name : "System.IntPtr");
    node.role = type.role;
    if (type.role == Role::kCollection && type.name.ends_with(".MemoryCache")) naming.read_bound(node);
  }
  for (Edge* edge : graph.choose_routes(Anchor::kOutside)) {
    const Node& from = graph.nodes()[edge->from];
    Node& to = graph.nodes()[edge->to];
    if (from.anchor == Anchor::kLocal) {
      edge->name = graph.intern(types.name_of_function(edge->slot));
    } else if (from.anchor == Anchor::kHandle) {
      // The runtime keeps static fields in such arrays.
      const bool has_statics = types[to.type].name == "System.Object[]";
      edge->name = graph.intern(has_statics ? "a static field" : "a GC handle");
      if (has_statics) to.role = Role::kHidden;
    } else if (from.anchor != Anchor::kNone) {
      edge->name = graph.intern(statics[edge->slot].name);
    } else if (from.role != Role::kHidden) {
      naming.name_field(*edge);
    }
  }
}

}  // namespace tenure::runtimes::dotnet
