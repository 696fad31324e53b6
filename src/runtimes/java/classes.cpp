#include "runtimes/java/classes.hpp"

#include <algorithm>
#include <span>

#include "holders/native_heap.hpp"

namespace tenure::runtimes::java {
namespace {

using holders::Role;

constexpr std::string_view kCollectionPackages[] = {"java.util.", "com.github.benmanes.caffeine.cache.",
                                                    "com.google.common.cache.", "com.google.common.collect.",
                                                    "scala.collection."};

// "[Lcom/acme/App;" as "com.acme.App[]". A lambda's number differs from run to run.
std::string readable(std::string_view signature) {
  if (signature.starts_with('[')) return readable(signature.substr(1)) + "[]";
  if (signature.size() < 3) return signature == "J" ? "long" : std::string(signature);
  std::string name(signature.substr(1, signature.size() - 2));
  if (const size_t lambda = name.find("$$Lambda"); lambda != std::string::npos) name.resize(lambda + 8);
  std::ranges::replace(name, '/', '.');
  return name;
}

}  // namespace

Classes::Classes(Interface* tools, Interface* jni) : tools_(tools), jni_(jni) {
  int32_t count = 0;
  Answer<void*> loaded{tools};
  if (kGetLoadedClasses(tools, &count, &loaded.value) != 0) throw holders::GaveUp("The JVM is shutting down.");
  // Before any other call of JNI, which -Xcheck:jni would warn of for the number of references.
  if (kEnsureLocalCapacity(jni, count + 64) != 0) kExceptionClear(jni);
  for (void* loaded_class : std::span(loaded.value, static_cast<size_t>(count))) {
    Answer<char> signature{tools};
    if (kGetClassSignature(tools, loaded_class, &signature.value, nullptr) != 0) continue;
    kSetTag(tools, loaded_class, -std::ssize(classes_));
    classes_.push_back({loaded_class, readable(signature.value)});
  }
  long_ = -std::ssize(classes_);
  classes_.push_back({.name = "long", .fields = std::vector<Field>()});
  collection_ = named("java.util.Collection");
  map_ = named("java.util.Map");
  void* thread = named("java.lang.Thread");
  for (int64_t tag = -1; -tag < std::ssize(classes_); --tag)
    classes_[static_cast<size_t>(-tag)].is_thread = extends(tag, thread);
  weigh_references();
}

// Not FindClass, which may run the program's class loader.
void* Classes::named(std::string_view name) const {
  const auto found = std::ranges::find(classes_, name, &Class::name);
  return found == classes_.end() ? nullptr : found->reference;
}

bool Classes::extends(int64_t tag, void* base) const {
  return at(tag).reference && base && kIsAssignableFrom(jni_, at(tag).reference, base);
}

// A subclass's fields are what a cleaner needs to free the dead, unless it is the entry of a weak map.
void Classes::weigh_references() {
  void* reference = named("java.lang.ref.Reference");
  void* soft = named("java.lang.ref.SoftReference");
  void* phantom = named("java.lang.ref.PhantomReference");
  for (int64_t tag = -1; -tag < std::ssize(classes_); --tag) {
    if (!extends(tag, reference) || extends(tag, soft)) continue;
    const bool is_phantom = extends(tag, phantom);
    const bool is_finalizer = name(tag) == "java.lang.ref.Finalizer";
    for (const Field& field : fields(tag)) {
      const bool is_inherited = name(field.declarer) == "java.lang.ref.Reference";
      Strength strength = Strength::kCollector;
      if (is_inherited && field.name == "referent" && !is_finalizer)
        strength = is_phantom ? Strength::kPhantom : Strength::kWeak;
      if (!is_inherited && !is_phantom && !is_finalizer && (field.name.starts_with("val") || field.name == "next"))
        strength = Strength::kStrong;
      classes_[static_cast<size_t>(-tag)].strengths.push_back(strength);
    }
  }
}

std::string Classes::short_name(int64_t tag) const { return name(tag).substr(name(tag).rfind('.') + 1); }

Role Classes::role(int64_t tag) const {
  const std::string& type = name(tag);
  if (type.starts_with("java.lang.ThreadLocal$ThreadLocalMap$")) return Role::kHidden;
  if (type.ends_with("[]")) return Role::kArray;
  if (extends(tag, collection_) || extends(tag, map_)) return Role::kCollection;
  if (std::ranges::none_of(kCollectionPackages, [&](std::string_view package) { return type.starts_with(package); }))
    return Role::kPlain;
  return type.ends_with("Cache") || type.ends_with("Multimap") ? Role::kCollection : Role::kInside;
}

int64_t Classes::take_tag(void* loaded_class) const {
  int64_t tag = 0;
  if (!loaded_class) return 0;
  kGetTag(tools_, loaded_class, &tag);
  kDeleteLocalRef(jni_, loaded_class);
  return std::min<int64_t>(tag, 0);
}

int64_t Classes::tag_of_class_of(void* object) const { return take_tag(kGetObjectClass(jni_, object)); }

std::vector<Field> Classes::declared_fields(int64_t tag) const {
  constexpr int32_t kStatic = 8;
  int32_t count = 0;
  Answer<void*> ids{tools_};
  std::vector<Field> fields;
  if (kGetClassFields(tools_, at(tag).reference, &count, &ids.value) != 0) return fields;
  for (void* id : std::span(ids.value, static_cast<size_t>(count))) {
    Answer<char> field{tools_}, signature{tools_};
    int32_t modifiers = 0;
    kGetFieldName(tools_, at(tag).reference, id, &field.value, &signature.value, nullptr);
    kGetFieldModifiers(tools_, at(tag).reference, id, &modifiers);
    fields.push_back(
        {field.value ? field.value : "", signature.value ? signature.value : "", id, tag, (modifiers & kStatic) != 0});
  }
  return fields;
}

void Classes::add_interfaces(int64_t tag, std::vector<int64_t>& interfaces) const {
  int32_t count = 0;
  Answer<void*> direct{tools_};
  if (kGetImplementedInterfaces(tools_, at(tag).reference, &count, &direct.value) != 0) return;
  std::vector<int64_t> tags;
  for (void* one : std::span(direct.value, static_cast<size_t>(count))) tags.push_back(take_tag(one));
  for (const int64_t one : tags) {
    if (!one || std::ranges::count(interfaces, one)) continue;
    interfaces.push_back(one);
    add_interfaces(one, interfaces);
  }
}

// The constants of all its interfaces come first, and then the fields of each class from Object down.
const std::vector<Field>& Classes::fields(int64_t tag) {
  std::optional<std::vector<Field>>& fields = classes_[static_cast<size_t>(-tag)].fields;
  if (fields) return *fields;
  std::vector<int64_t> lineage;
  std::vector<int64_t> declarers;
  for (int64_t level = tag; level; level = take_tag(kGetSuperclass(jni_, at(level).reference))) {
    lineage.push_back(level);
    add_interfaces(level, declarers);
  }
  declarers.insert(declarers.end(), lineage.rbegin(), lineage.rend());
  fields.emplace();
  for (const int64_t declarer : declarers) std::ranges::move(declared_fields(declarer), std::back_inserter(*fields));
  return *fields;
}

const Field* Classes::instance_field(int64_t tag, std::string_view name, std::string_view signature) {
  for (const Field& field : fields(tag)) {
    if (!field.is_static && field.name == name && field.signature.starts_with(signature)) return &field;
  }
  return nullptr;
}

}  // namespace tenure::runtimes::java
