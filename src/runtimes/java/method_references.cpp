#include "runtimes/java/method_references.hpp"

#include "runtimes/java/frames.hpp"

namespace tenure::runtimes::java {

void MethodReferences::note(Interface* tools, Interface* jni, void* loaded_class, std::span<void* const> methods) {
  constexpr int32_t kDeepestLinking = 32;
  void* loader = nullptr;
  if (kGetClassLoader(tools, loaded_class, &loader) != 0 || !loader) return;
  const std::string name = class_name(tools, loaded_class);
  const size_t end_of_host = name.find("$$Lambda");
  FrameInfo calls[kDeepestLinking];
  int32_t depth = 0;
  if (end_of_host == std::string::npos || kGetStackTrace(tools, nullptr, 0, kDeepestLinking, calls, &depth) != 0)
    return;
  for (const FrameInfo& call : std::span(calls, static_cast<size_t>(depth))) {
    void* declarer = nullptr;
    if (kGetMethodDeclaringClass(tools, call.method, &declarer) != 0) return;
    const bool is_host = class_name(tools, declarer) == name.substr(0, end_of_host);
    kDeleteLocalRef(jni, declarer);
    if (!is_host) continue;
    const std::optional<Frame> line = name_frame(tools, jni, call);
    const std::lock_guard lock(mutex_);
    for (void* method : methods) {
      if (line && lines_.size() < kMost) lines_.insert_or_assign(method, *line);
    }
    return;
  }
}

void MethodReferences::add_line(void* method, std::vector<Frame>& frames) {
  const std::lock_guard lock(mutex_);
  const auto known = lines_.find(method);
  // A lambda's body, or a method of the same file, has a line already.
  if (known != lines_.end() && !frames.empty() && frames.back().file != known->second.file)
    frames.push_back(known->second);
}

}  // namespace tenure::runtimes::java
