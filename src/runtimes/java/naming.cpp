#include "runtimes/java/naming.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "runtimes/java/frames.hpp"

namespace tenure::runtimes::java {
namespace {

using holders::Anchor;
using holders::NodeId;
using holders::Role;

// HotSpot compares each of them with every tag that there is.
constexpr size_t kMostRead = 8192;
constexpr std::string_view kElementFields[] = {"value", "val", "item", "key", "element", "referent", "e0", "e1", "v0"};

}  // namespace

void Naming::with_objects(const std::vector<NodeId>& nodes, const Reader& read) {
  std::vector<int64_t> tags;
  for (const NodeId node : std::span(nodes).first(std::min(nodes.size(), kMostRead))) tags.push_back(tag_of(node));
  if (tags.empty()) return;
  if (kPushLocalFrame(jni_, static_cast<int32_t>(tags.size()) + 64) != 0) return kExceptionClear(jni_);
  int32_t count = 0;
  Answer<void*> objects{tools_};
  Answer<int64_t> found{tools_};
  kGetObjectsWithTags(tools_, static_cast<int32_t>(tags.size()), tags.data(), &count, &objects.value, &found.value);
  for (int32_t at = 0; at < count && kPushLocalFrame(jni_, 16) == 0; ++at) {
    read(static_cast<NodeId>(found.value[at] - 1), objects.value[at]);
    kPopLocalFrame(jni_, nullptr);
  }
  kExceptionClear(jni_);
  kPopLocalFrame(jni_, nullptr);
}

const Field* Naming::closed_flag(int64_t tag) {
  for (const Field& field : classes_.fields(tag)) {
    const bool is_flag = field.signature == "Z" || field.signature == "Ljava/util/concurrent/atomic/AtomicBoolean;";
    if (is_flag && !field.is_static && holders::means_closed(field.name)) return &field;
  }
  return nullptr;
}

bool Naming::is_set(void* object, const Field& flag) {
  if (flag.signature == "Z") return kGetBooleanField(jni_, object, flag.id);
  return number(kGetObjectField(jni_, object, flag.id), "value") != 0;
}

// Zero if there is no such field.
int64_t Naming::number(void* object, std::string_view field) {
  const int64_t tag = object ? classes_.tag_of_class_of(object) : 0;
  if (const Field* wide = classes_.instance_field(tag, field, "J")) return kGetLongField(jni_, object, wide->id);
  const Field* narrow = classes_.instance_field(tag, field, "I");
  return narrow ? kGetIntField(jni_, object, narrow->id) : 0;
}

void Naming::drop_closed_owners() {
  std::set<NodeId> flagged;
  for (const holders::Claim& claim : search_.graph.claims()) {
    if (closed_flag(class_of(claim.owner))) flagged.insert(claim.owner);
  }
  std::vector<NodeId> closed;
  with_objects({flagged.begin(), flagged.end()}, [&](NodeId node, void* object) {
    if (is_set(object, *closed_flag(class_of(node)))) closed.push_back(node);
  });
  std::ranges::sort(closed);
  search_.graph.drop_claims_of(closed);
}

// Caffeine has one weight, and Guava one in each segment.
void Naming::read_bound(holders::Node& node, void* cache) {
  int64_t limit = number(cache, "maximum");
  int64_t size = number(cache, "weightedSize");
  if (const Field* field = classes_.instance_field(static_cast<int64_t>(node.type), "segments", "[L")) {
    limit = number(cache, "maxWeight");
    void* segments = kGetObjectField(jni_, cache, field->id);
    for (int32_t at = 0; segments && at < kGetArrayLength(jni_, segments); ++at) {
      void* segment = kGetObjectArrayElement(jni_, segments, at);
      size += number(segment, "totalWeight");
      kDeleteLocalRef(jni_, segment);
    }
  }
  if (limit <= 0 || size <= 0) return;
  node.size = static_cast<uint64_t>(size);
  node.limit = static_cast<uint64_t>(limit);
}

std::string Naming::key_of(void* entry) {
  const Field* field = classes_.instance_field(classes_.tag_of_class_of(entry), "key", "L");
  void* key = field ? kGetObjectField(jni_, entry, field->id) : nullptr;
  const std::string& type = classes_.name(key ? classes_.tag_of_class_of(key) : 0);
  if (type == "java.lang.Integer" || type == "java.lang.Long") return std::to_string(number(key, "value"));
  if (type != "java.lang.String") return {};
  char text[3 * holders::kLongestKey + 1] = "";
  kGetStringUTFRegion(jni_, key, 0, std::min<int32_t>(kGetStringLength(jni_, key), holders::kLongestKey), text);
  return strf("\"{}\"", text);
}

std::string Naming::name_of(const holders::Edge& edge) {
  const holders::Node& from = search_.graph.nodes()[edge.from];
  const int64_t tag = class_of(edge.from);
  if (edge.slot == kElementSlot) return record::kElement;
  if (edge.slot == kConstantSlot) return "a constant of " + classes_.short_name(tag);
  if (edge.slot == kCleanerSlot) return "the Cleaner that is to free it";
  if (from.anchor == Anchor::kHandle) return "a JNI global reference";
  if (from.anchor == Anchor::kLocal) {
    const auto frame = edge.slot ? name_frame(tools_, jni_, {reinterpret_cast<void*>(edge.slot), -1}) : std::nullopt;
    if (!frame) return "a method";
    return frame->function.substr(frame->function.rfind('.', frame->function.rfind('.') - 1) + 1);
  }
  const std::vector<Field>& fields = classes_.fields(tag);
  if (edge.slot >= fields.size()) return "a field of " + classes_.short_name(tag);
  const Field& field = fields[edge.slot];
  const bool is_in_collection = from.role == Role::kCollection ||
                                (from.role == Role::kInside && from.edge &&
                                 search_.graph.nodes()[search_.graph.edges()[*from.edge].from].role != Role::kPlain);
  if (is_in_collection && std::ranges::count(kElementFields, field.name)) return record::kElement;
  return classes_.short_name(field.declarer) + "." + field.name;
}

// A library's map from addresses to its wrappers, as JNA has, owns nothing.
void Naming::drop_keys_of_libraries() {
  holders::Graph& graph = search_.graph;
  std::vector<NodeId> keys;
  for (const auto& [owner, block] : graph.claims()) {
    const holders::Node& node = graph.nodes()[owner];
    if (!node.is_number || node.origin != Anchor::kLibraryGlobal || !node.edge) continue;
    const holders::Edge& edge = graph.edges()[*node.edge];
    const std::vector<Field>& fields = classes_.fields(class_of(edge.from));
    if (edge.slot >= fields.size() || fields[edge.slot].name != "key") continue;
    keys.push_back(owner);
    search_.heap->mark_in_use(block);
  }
  std::ranges::sort(keys);
  graph.drop_claims_of(keys);
}

// A thread's table has its ThreadLocals weakly, so their fields are on no path. The user's are looked for by identity.
void Naming::name_thread_locals(std::span<holders::Edge* const> routes) {
  std::map<NodeId, holders::Edge*> values;
  for (holders::Edge* edge : routes) {
    if (classes_.name(class_of(edge->from)) == "java.lang.ThreadLocal$ThreadLocalMap$Entry") values[edge->from] = edge;
  }
  std::vector<Field> variables;
  for (int64_t tag = -1; !values.empty() && tag >= classes_.last_tag(); --tag) {
    const bool is_array = classes_.name(tag).ends_with("[]");
    if (is_array || search_.anchor_for(classes_.name(tag)) != Anchor::kOwnGlobal) continue;
    std::ranges::copy_if(classes_.fields(tag), std::back_inserter(variables), [&](const Field& field) {
      return field.is_static && field.declarer == tag && field.signature.ends_with("ThreadLocal;");
    });
  }
  std::vector<NodeId> entries;
  entries.reserve(values.size());
  for (const auto& [entry, edge] : values) entries.push_back(entry);
  with_objects(entries, [&](NodeId entry, void* object) {
    const Field* referent = classes_.instance_field(class_of(entry), "referent", "L");
    void* key = referent ? kGetObjectField(jni_, object, referent->id) : nullptr;
    for (const Field& variable : variables) {
      void* value = kGetStaticObjectField(jni_, classes_.reference(variable.declarer), variable.id);
      if (key && kIsSameObject(jni_, key, value))
        values[entry]->name = search_.graph.intern(classes_.short_name(variable.declarer) + "." + variable.name);
      kDeleteLocalRef(jni_, value);
    }
  });
}

void Naming::weigh_locals() {
  std::map<uint64_t, bool> is_own;
  for (holders::Edge& edge : search_.graph.edges()) {
    const Anchor anchor = search_.graph.nodes()[edge.from].anchor;
    // Every manager of DJL's hangs below one system manager, which does not say whose it is.
    if (anchor == Anchor::kLibraryGlobal)
      edge.tells_little |= classes_.name(class_of(edge.to)).ends_with("NDManager$SystemManager");
    if (anchor != Anchor::kLocal) continue;
    const auto [known, is_new] = is_own.try_emplace(edge.slot);
    if (const auto frame =
            is_new && edge.slot ? name_frame(tools_, jni_, {reinterpret_cast<void*>(edge.slot), -1}) : std::nullopt)
      known->second = search_.anchor_for(frame->function.substr(0, frame->function.rfind('.'))) == Anchor::kOwnGlobal;
    edge.tells_little = !known->second;
  }
}

void Naming::describe() {
  holders::Graph& graph = search_.graph;
  std::map<int64_t, Role> roles;
  std::vector<NodeId> caches;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    holders::Node& node = graph.nodes()[id];
    if (node.anchor != Anchor::kNone) continue;
    const std::string& type = classes_.name(class_of(id));
    const auto [role, is_new] = roles.try_emplace(class_of(id));
    if (is_new) role->second = classes_.role(class_of(id));
    node.role = role->second;
    node.type_name = graph.intern(type);
    node.is_number = type == "java.lang.Long";
    const bool is_cache = type.find(".caffeine.cache.") != std::string::npos || type.ends_with(".cache.LocalCache");
    if (is_cache && node.role == Role::kCollection) caches.push_back(id);
  }
  with_objects(caches, [&](NodeId node, void* cache) { read_bound(graph.nodes()[node], cache); });

  std::map<NodeId, holders::Edge*> entries;
  const std::vector<holders::Edge*> routes = graph.choose_routes(Anchor::kOutside);
  for (holders::Edge* edge : routes) {
    edge->name = graph.intern(name_of(*edge));
    if (graph.nodes()[edge->from].role == Role::kInside && graph.text(edge->name) == record::kElement)
      entries[edge->from] = edge;
  }
  name_thread_locals(routes);
  drop_keys_of_libraries();
  if (!search_.wants_keys) return;
  std::vector<NodeId> nodes;
  nodes.reserve(entries.size());
  for (const auto& [node, edge] : entries) nodes.push_back(node);
  with_objects(nodes, [&](NodeId node, void* entry) { entries[node]->key = graph.intern(key_of(entry)); });
}

}  // namespace tenure::runtimes::java
