// The JVM's classes during one walk of its heap. Each gets a negative tag, by which the walk's callbacks know it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "holders/graph.hpp"
#include "runtimes/java/abi.hpp"

namespace tenure::runtimes::java {

struct Field {
  std::string name;
  std::string signature;
  void* id = nullptr;
  int64_t declarer = 0;
  bool is_static = false;
};

// What a field of a java.lang.ref.Reference does for its object.
enum class Strength : uint8_t { kStrong, kCollector, kWeak, kPhantom };

class Classes {
 public:
  // It makes a local reference to each, so none is unloaded meanwhile.
  Classes(Interface* tools, Interface* jni);

  // These four are for the callbacks. A class that was loaded later has the tag zero.
  bool is_thread(int64_t tag) const { return at(tag).is_thread; }
  Strength strength_of(int64_t tag, int32_t field) const {
    const std::vector<Strength>& strengths = at(tag).strengths;
    return static_cast<size_t>(field) < strengths.size() ? strengths[static_cast<size_t>(field)] : Strength::kStrong;
  }
  const std::string& name(int64_t tag) const { return at(tag).name; }
  // Tags run from -1 down to this.
  int64_t last_tag() const { return 1 - std::ssize(classes_); }
  void* reference(int64_t tag) const { return at(tag).reference; }
  int64_t tag_of_long() const { return long_; }

  // Without its package.
  std::string short_name(int64_t tag) const;
  holders::Role role(int64_t tag) const;
  int64_t tag_of_class_of(void* object) const;
  // By the index that the callbacks give.
  const std::vector<Field>& fields(int64_t tag);
  const Field* instance_field(int64_t tag, std::string_view name, std::string_view signature);

 private:
  struct Class {
    void* reference = nullptr;
    std::string name = "?";
    bool is_thread = false;
    std::vector<Strength> strengths;
    std::optional<std::vector<Field>> fields;
  };

  const Class& at(int64_t tag) const { return classes_[static_cast<size_t>(-tag)]; }
  void* named(std::string_view name) const;
  bool extends(int64_t tag, void* base) const;
  int64_t take_tag(void* loaded_class) const;
  std::vector<Field> declared_fields(int64_t tag) const;
  void add_interfaces(int64_t tag, std::vector<int64_t>& interfaces) const;
  void weigh_references();

  Interface* tools_;
  Interface* jni_;
  std::vector<Class> classes_{1};
  void* collection_;
  void* map_;
  int64_t long_ = 0;
};

}  // namespace tenure::runtimes::java
