// Which jar or folder each package came from, noted as its classes are loaded. The report decides whose code that is.
#pragma once

#include <unordered_map>

#include "hook/locked_source.hpp"
#include "runtimes/java/abi.hpp"

namespace tenure::runtimes::java {

// Thread-safe. Use it inside `hook::observe`.
class CodeSources final : public hook::LockedSource {
 public:
  // Once, before the rest.
  void find_fields(Interface* jni);

  // It runs none of the program's code, and loads no class.
  void note(Interface* tools, Interface* jni, void* loaded_class, std::span<void* const> methods);
  // For a late agent, which did not see the main class being loaded.
  void note_launchers_choice(Interface* tools, Interface* jni);
  // Safe inside malloc.
  void fill_in(std::span<Frame> frames);

  void contribute(record::Snapshot& snapshot) override;

 private:
  static constexpr size_t kMostPackages = 50'000;
  static constexpr int kMostAncestors = 64;

  std::string location_of(Interface* jni, void* loaded_class) const;

  void* domain_field_ = nullptr;
  void* domain_getter_ = nullptr;  // before Java 24
  void* source_field_ = nullptr;
  void* location_field_ = nullptr;
  void* protocol_field_ = nullptr;
  void* file_field_ = nullptr;

  std::atomic<int> classes_seen_ = 0;
  std::unordered_map<std::string, std::string> by_package_;
  StackId main_class_ = StackId::kUnknown;
};

}  // namespace tenure::runtimes::java
