// Describes the graph of a Java heap. A node's type is its class's tag, and its object has the tag `tag_of(node)`.
#pragma once

#include <functional>

#include "holders/search.hpp"
#include "runtimes/java/classes.hpp"

namespace tenure::runtimes::java {

inline int64_t tag_of(holders::NodeId node) { return int64_t{node} + 1; }

// An edge's slot is a field's index, a method's id for a local variable, or one of these.
inline constexpr uint64_t kElementSlot = UINT64_MAX;
inline constexpr uint64_t kConstantSlot = UINT64_MAX - 1;
inline constexpr uint64_t kCleanerSlot = UINT64_MAX - 2;

class Naming {
 public:
  Naming(Interface* tools, Interface* jni, Classes& classes, holders::Search& search)
      : tools_(tools), jni_(jni), classes_(classes), search_(search) {}

  // Addresses are used again, so the one in a closed wrapper means nothing.
  void drop_closed_owners();
  // It also chooses the routes.
  void describe();
  // A variable tells more in one of the user's methods than in a library's.
  void weigh_locals();

 private:
  void drop_keys_of_libraries();
  void name_thread_locals(std::span<holders::Edge* const> routes);
  using Reader = std::function<void(holders::NodeId node, void* object)>;

  int64_t class_of(holders::NodeId node) const { return static_cast<int64_t>(search_.graph.nodes()[node].type); }
  void with_objects(const std::vector<holders::NodeId>& nodes, const Reader& read);
  const Field* closed_flag(int64_t tag);
  bool is_set(void* object, const Field& flag);
  int64_t number(void* object, std::string_view field);
  void read_bound(holders::Node& node, void* cache);
  std::string key_of(void* entry);
  std::string name_of(const holders::Edge& edge);

  Interface* tools_;
  Interface* jni_;
  Classes& classes_;
  holders::Search& search_;
};

}  // namespace tenure::runtimes::java
