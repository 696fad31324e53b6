// `pool.submit(criteria::loadModel)` leaves no frame of the program on the pool's thread, only one of a generated
// class. That class is made while the program's line first runs, which is how it gets that line.
#pragma once

#include <unordered_map>

#include "hook/locked_source.hpp"
#include "runtimes/java/abi.hpp"

namespace tenure::runtimes::java {

// Thread-safe. Use it inside `hook::observe`.
class MethodReferences final : public hook::LockedSource {
 public:
  // On the thread that prepares the class.
  void note(Interface* tools, Interface* jni, void* loaded_class, std::span<void* const> methods);

  // Adds the line that wrote the reference, if that is what called the last of `frames`. Safe inside malloc.
  void add_line(void* method, std::vector<Frame>& frames);

 private:
  static constexpr size_t kMost = 16'384;

  std::unordered_map<void*, Frame> lines_;
};

}  // namespace tenure::runtimes::java
