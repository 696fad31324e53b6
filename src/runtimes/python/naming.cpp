#include "runtimes/python/naming.hpp"

#include <map>

#include "base/text.hpp"
#include "runtimes/authors.hpp"

namespace tenure::runtimes::python {
namespace {

using holders::Anchor;
using holders::Edge;
using holders::Node;
using holders::NodeId;
using holders::Role;

// In what functools.lru_cache makes, after the header.
constexpr size_t kCacheOffset = 56;
constexpr size_t kWrappedOffset = 72;
constexpr size_t kLimitOffset = 80;

Reference object_of(const Node& node) { return reinterpret_cast<Reference>(node.object); }

Anchor anchor_of_globals(Objects& objects, Reference globals) {
  const std::string file = objects.text(objects.item(globals, "__file__"));
  const bool is_own = objects.text(objects.item(globals, "__name__")) == "__main__" ||
                      (!file.empty() && author_of({.language = Language::kPython, .file = file}, {}) == Author::kUser);
  return is_own ? Anchor::kOwnGlobal : Anchor::kLibraryGlobal;
}

class Naming {
 public:
  Naming(Objects& objects, holders::Search& search)
      : objects_(objects), graph_(search.graph), wants_keys_(search.wants_keys) {}

  void describe(Node& node) {
    const Type& type = objects_.type_of(object_of(node));
    node.type_name = graph_.intern(type.name);
    node.is_number = type.kind == Kind::kInteger;
    const bool is_collection = type.kind >= Kind::kDict && type.kind <= Kind::kFunctionCache;
    node.role = is_collection ? Role::kCollection : type.kind == Kind::kCell ? Role::kHidden : Role::kPlain;
    const auto [size, limit] = bound_of(object_of(node), type.kind);
    if (size <= 0 || limit <= 0) return;
    node.role = Role::kCollection;
    node.size = static_cast<uint64_t>(size);
    node.limit = static_cast<uint64_t>(limit);
  }

  // The edges of one node, after the one that leads to it. The first name that fits an edge stands.
  void name(NodeId from, std::span<Edge* const> edges) {
    unnamed_.clear();
    for (Edge* edge : edges) unnamed_[object_of(graph_.nodes()[edge->to])] = edge;
    const Node& node = graph_.nodes()[from];
    const Reference object = object_of(node);
    const Type& type = objects_.type_of(object);
    const std::string prefix = std::string(type.name.substr(type.name.rfind('.') + 1)) + ".";
    if (node.anchor != Anchor::kNone && type.kind == Kind::kDict) {
      const std::string module = objects_.text(objects_.item(object, "__name__"));
      name_attributes(object, module == "__main__" ? "" : module + ".");
    } else if (const auto owner = prefixes_.find(from); owner != prefixes_.end()) {
      name_attributes(object, owner->second);
    } else if (const auto local = thread_tables_.find(from); local != thread_tables_.end()) {
      while (!unnamed_.empty()) prefixes_[hide(unnamed_.begin()->first).value_or(0)] = local->second;
    } else if (const auto function = closures_.find(from); function != closures_.end()) {
      name_captured(object, function->second);
    } else {
      name_parts(object, type,
                 type.kind == Kind::kType ? std::string(pointer(object, objects_.header() + 8)) + "." : prefix);
    }
    const bool has_elements = node.role == Role::kCollection || type.kind == Kind::kArray;
    for (const auto& [referent, edge] : unnamed_) {
      const Kind kind = objects_.type_of(referent).kind;
      if (type.kind == Kind::kCell || (type.kind == Kind::kGenerator && kind == Kind::kFrame)) continue;
      const char* attribute = type.kind == Kind::kTraceback ? "tb_next"
                              : kind == Kind::kTraceback    ? "__traceback__"
                                                            : "(internal)";
      edge->name = graph_.intern(has_elements ? record::kElement : prefix + attribute);
    }
  }

 private:
  std::pair<int64_t, int64_t> bound_of(Reference object, Kind kind) {
    int64_t limit = 0;
    if (kind == Kind::kDeque) {
      objects_.with_attribute(object, "maxlen", [&](Reference value) { limit = objects_.integer(value); });
      return {objects_.length_of(object), limit};
    }
    if (kind == Kind::kFunctionCache) {
      const Reference cache = pointer(object, objects_.header() + kCacheOffset);
      return {cache ? objects_.length_of(cache) : 0, field<int64_t>(object, objects_.header() + kLimitOffset)};
    }
    // That of cachetools.
    const Reference attributes = kind == Kind::kBoundedCache ? objects_.dict_of(object) : nullptr;
    return {objects_.integer(objects_.item(attributes, "_Cache__currsize")),
            objects_.integer(objects_.item(attributes, "_Cache__maxsize"))};
  }

  // Null if no edge to it still lacks a name.
  Edge* take(Reference referent) {
    const auto found = unnamed_.extract(referent);
    return found ? found.mapped() : nullptr;
  }

  void give(Reference referent, std::string_view name) {
    if (Edge* edge = take(referent)) edge->name = graph_.intern(name);
  }

  std::optional<NodeId> hide(Reference referent) {
    const Edge* edge = take(referent);
    if (edge) graph_.nodes()[edge->to].role = Role::kHidden;
    return edge ? std::optional(edge->to) : std::nullopt;
  }

  template <class Visit>
  void for_each_wanted_item(Reference dict, Visit visit) {
    Reference key = nullptr;
    Reference value = nullptr;
    for (ptrdiff_t at = 0; dict && !unnamed_.empty() && objects_.calls.PyDict_Next(dict, &at, &key, &value);) {
      if (unnamed_.contains(value)) visit(key, value);
    }
  }

  void name_attributes(Reference dict, const std::string& prefix) {
    for_each_wanted_item(dict, [&](Reference key, Reference value) { give(value, prefix + objects_.text(key)); });
  }

  void name_keys(Reference dict) {
    for_each_wanted_item(dict, [&](Reference key, Reference value) {
      const Kind kind = objects_.type_of(key).kind;
      const std::string text =
          kind == Kind::kText ? strf("\"{}\"", objects_.text(key).substr(0, holders::kLongestKey)) : "";
      unnamed_[value]->key = graph_.intern(kind == Kind::kInteger ? std::to_string(objects_.integer(key)) : text);
    });
  }

  void name_captured(Reference cells, Reference function) {
    // It follows the globals, the built-ins and two names.
    const Reference code = pointer(function, objects_.header() + 4 * sizeof(Reference));
    const std::vector<std::string> names = objects_.names_in(code, "co_freevars");
    for (size_t at = 0; at < std::min(names.size(), objects_.length_of(cells)); ++at) {
      give(objects_.calls.PyTuple_GetItem(cells, static_cast<ptrdiff_t>(at)),
           strf("{}, captured by {}", names[at], objects_.name_of_code(code)));
    }
  }

  void name_parts(Reference object, const Type& type, const std::string& prefix) {
    const size_t header = objects_.header();
    objects_.for_each_member(object, [&](const char* member, Reference value) {
      if (type.kind == Kind::kFunction && std::string_view(member) == "__closure__") {
        if (const std::optional<NodeId> cells = hide(value)) closures_[*cells] = object;
      } else if (std::string_view(member) != "__dict__") {
        give(value, prefix + member);
      }
    });
    if (const char* frame = objects_.frame_in(object))
      objects_.for_each_local(frame, [&](const std::string& name, Reference value) { give(value, name); });
    if (type.kind == Kind::kArray) give(pointer(object, header + 32), prefix + "base");
    if (type.kind == Kind::kFunctionCache) {
      give(pointer(object, header + kCacheOffset), prefix + "cache");
      give(pointer(object, header + kWrappedOffset), prefix + "__wrapped__");
    }
    if (type.kind == Kind::kFuture) {
      for (const char* getter : {"_result", "_exception", "_coro"})
        objects_.with_attribute(object, getter, [&](Reference value) { give(value, prefix + getter); });
    }
    // It has a table with a dict of attributes for each thread.
    for (auto next = unnamed_.begin(); type.kind == Kind::kThreadLocal && next != unnamed_.end();) {
      const Reference table = (next++)->first;
      if (objects_.type_of(table).kind == Kind::kDict) thread_tables_[hide(table).value_or(0)] = prefix;
    }
    if (type.kind == Kind::kDict && wants_keys_) name_keys(object);
    const Reference attributes = unnamed_.empty() ? nullptr : objects_.dict_of(object);
    if (const std::optional<NodeId> dict = hide(attributes)) prefixes_[*dict] = prefix;
    name_attributes(attributes, prefix);
  }

  Objects& objects_;
  holders::Graph& graph_;
  bool wants_keys_;
  std::unordered_map<Reference, Edge*> unnamed_;
  std::map<NodeId, std::string> prefixes_;  // of the dicts that have an object's attributes
  std::map<NodeId, std::string> thread_tables_;
  std::map<NodeId, Reference> closures_;  // the function of each tuple of cells
};

}  // namespace

Anchor anchor_of(Objects& objects, Reference object) {
  const Kind kind = objects.type_of(object).kind;
  if (kind == Kind::kType) {
    const std::string name = objects.text(objects.item(objects.dict_of(object), "__module__"));
    const Reference module = objects.item(objects.calls.PyImport_GetModuleDict(), name.c_str());
    return anchor_of_globals(objects, module ? objects.dict_of(module) : nullptr);
  }
  const bool is_globals = kind == Kind::kDict && objects.item(object, "__name__") &&
                          (objects.item(object, "__builtins__") || objects.item(object, "__loader__"));
  return is_globals ? anchor_of_globals(objects, object) : Anchor::kNone;
}

void describe(Objects& objects, holders::Search& search) {
  holders::Graph& graph = search.graph;
  Naming naming(objects, search);
  for (Node& node : graph.nodes()) {
    if (node.anchor == Anchor::kNone) naming.describe(node);
  }
  const std::vector<Edge*> edges = graph.choose_routes(Anchor::kCollector);
  for (auto first = edges.begin(); first != edges.end();) {
    const NodeId from = (*first)->from;
    const auto end = std::find_if(first, edges.end(), [&](const Edge* edge) { return edge->from != from; });
    if (graph.nodes()[from].anchor != Anchor::kLocal) naming.name(from, {first, end});
    for (; first != end; ++first) {
      if (graph.nodes()[from].anchor == Anchor::kLocal) (*first)->name = static_cast<holders::TextId>((*first)->slot);
    }
  }
}

}  // namespace tenure::runtimes::python
