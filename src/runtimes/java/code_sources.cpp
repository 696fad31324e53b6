#include "runtimes/java/code_sources.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "hook/watch.hpp"
#include "runtimes/java/frames.hpp"

namespace tenure::runtimes::java {
namespace {

std::string package_of(const Frame& frame) { return std::string(home_of(frame)); }

std::string text_of(Interface* jni, void* string) {
  if (!string) return {};
  std::string text(static_cast<size_t>(kGetStringUTFLength(jni, string)), '\0');
  kGetStringUTFRegion(jni, string, 0, kGetStringLength(jni, string), text.data());
  return text;
}

bool has_main(Interface* tools, std::span<void* const> methods) {
  return std::ranges::any_of(methods, [&](void* method) {
    char* name = nullptr;
    const bool is_main =
        kGetMethodName(tools, method, &name, nullptr, nullptr) == 0 && std::string_view(name) == "main";
    kDeallocate(tools, name);
    return is_main;
  });
}

}  // namespace

void CodeSources::find_fields(Interface* jni) {
  const auto member = [&](const auto& find, const char* owner, const char* name, const char* type) {
    void* found = kFindClass(jni, owner);
    void* id = found ? find(jni, found, name, type) : nullptr;
    kExceptionClear(jni);
    kDeleteLocalRef(jni, found);
    return id;
  };
  domain_getter_ =
      member(kGetMethodID, "java/lang/Class", "getProtectionDomain0", "()Ljava/security/ProtectionDomain;");
  if (!domain_getter_)
    domain_field_ = member(kGetFieldID, "java/lang/Class", "protectionDomain", "Ljava/security/ProtectionDomain;");
  source_field_ = member(kGetFieldID, "java/security/ProtectionDomain", "codesource", "Ljava/security/CodeSource;");
  location_field_ = member(kGetFieldID, "java/security/CodeSource", "location", "Ljava/net/URL;");
  protocol_field_ = member(kGetFieldID, "java/net/URL", "protocol", "Ljava/lang/String;");
  file_field_ = member(kGetFieldID, "java/net/URL", "file", "Ljava/lang/String;");
}

// The references end with the event.
std::string CodeSources::location_of(Interface* jni, void* loaded_class) const {
  const auto follow = [&](void* object, void* id) { return object && id ? kGetObjectField(jni, object, id) : nullptr; };
  void* domain = domain_getter_ ? kCallObjectMethodA(jni, loaded_class, domain_getter_, nullptr)
                                : follow(loaded_class, domain_field_);
  if (kExceptionCheck(jni)) {
    kExceptionClear(jni);
    return {};
  }
  void* location = follow(follow(domain, source_field_), location_field_);
  if (!location) return {};
  return text_of(jni, follow(location, protocol_field_)) + ":" + text_of(jni, follow(location, file_field_));
}

void CodeSources::note(Interface* tools, Interface* jni, void* loaded_class, std::span<void* const> methods) {
  void* loader = nullptr;
  if (kGetClassLoader(tools, loaded_class, &loader) != 0 || !loader) return;
  std::optional<Frame> entry = frame_from(class_name(tools, loaded_class), "main", "", 0);
  if (!entry) return;
  std::string package = package_of(*entry);
  // The launcher prepares that class first, but for those that it extends.
  const bool is_early = classes_seen_ < kMostAncestors;
  if (is_early) ++classes_seen_;
  const bool is_main = is_early && has_main(tools, methods);
  std::unique_lock lock(mutex_);
  if (!is_main && (by_package_.size() == kMostPackages || by_package_.contains(package))) return;
  lock.unlock();
  entry->source = location_of(jni, loaded_class);
  if (entry->source.empty()) return;
  lock.lock();
  if (is_main) {
    main_class_ = hook::recorder()->stacks().add(std::array{*entry});
    classes_seen_ = kMostAncestors;
  }
  by_package_.emplace(std::move(package), std::move(entry->source));
}

void CodeSources::note_launchers_choice(Interface* tools, Interface* jni) {
  classes_seen_ = kMostAncestors;
  void* launcher = kFindClass(jni, "sun/launcher/LauncherHelper");
  void* field = launcher ? kGetStaticFieldID(jni, launcher, "appClass", "Ljava/lang/Class;") : nullptr;
  kExceptionClear(jni);
  void* main_class = field ? kGetStaticObjectField(jni, launcher, field) : nullptr;
  std::optional<Frame> entry = main_class ? frame_from(class_name(tools, main_class), "main", "", 0) : std::nullopt;
  if (entry) entry->source = location_of(jni, main_class);
  if (!entry || entry->source.empty()) return;
  const std::lock_guard lock(mutex_);
  main_class_ = hook::recorder()->stacks().add(std::array{*entry});
}

void CodeSources::fill_in(std::span<Frame> frames) {
  const std::lock_guard lock(mutex_);
  for (Frame& frame : frames) {
    if (const auto known = by_package_.find(package_of(frame)); known != by_package_.end())
      frame.source = known->second;
  }
}

void CodeSources::contribute(record::Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  if (main_class_ != StackId::kUnknown)
    snapshot.rows.push_back({{.type = record::kMainClass, .stack = main_class_}, {.count = 1}});
}

}  // namespace tenure::runtimes::java
