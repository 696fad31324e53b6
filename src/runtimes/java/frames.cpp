#include "runtimes/java/frames.hpp"

#include <algorithm>

namespace tenure::runtimes::java {
namespace {

// An answer that JVMTI allocates.
template <class T>
struct Answer {
  ~Answer() { kDeallocate(tools, value); }
  Interface* tools;
  T* value = nullptr;
};

uint32_t line_of(Interface* tools, const FrameInfo& info) {
  int32_t count = 0;
  Answer<LineEntry> table{tools};
  if (info.location < 0 || kGetLineNumberTable(tools, info.method, &count, &table.value) != 0) return 0;
  LineEntry best{-1, 0};
  for (const LineEntry& entry : std::span(table.value, static_cast<size_t>(count))) {
    if (entry.start_location <= info.location && entry.start_location > best.start_location) best = entry;
  }
  return static_cast<uint32_t>(best.line);
}

}  // namespace

Tools open_tools(Interface* vm) {
  Interface* environment = nullptr;
  if (kGetEnv(vm, &environment, kJvmtiVersion) != 0) return {};
  return {environment, kAddCapabilities(environment, &kSourceFilesAndLines) == 0};
}

std::optional<Frame> name_frame(Interface* tools, Interface* jni, const FrameInfo& info) {
  void* declarer = nullptr;
  if (kGetMethodDeclaringClass(tools, info.method, &declarer) != 0) return std::nullopt;
  Answer<char> signature{tools}, file{tools}, method{tools};
  kGetClassSignature(tools, declarer, &signature.value, nullptr);
  kGetSourceFileName(tools, declarer, &file.value);
  kGetMethodName(tools, info.method, &method.value, nullptr, nullptr);
  kDeleteLocalRef(jni, declarer);
  if (!signature.value || !method.value) return std::nullopt;

  std::string function = signature.value + 1;  // "Lcom/example/App;"
  if (function.find("$$Lambda") != std::string::npos) return std::nullopt;
  std::ranges::replace(function, '/', '.');
  function.back() = '.';
  return Frame{Language::kJava, function + method.value, file.value ? file.value : "", line_of(tools, info)};
}

}  // namespace tenure::runtimes::java
