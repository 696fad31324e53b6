#include "runtimes/java/frames.hpp"

#include <algorithm>

namespace tenure::runtimes::java {
namespace {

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

std::string class_name(Interface* tools, void* loaded_class) {
  Answer<char> signature{tools};
  kGetClassSignature(tools, loaded_class, &signature.value, nullptr);
  const std::string_view text = signature.value ? signature.value : "";  // "Lcom/example/App;"
  return text.size() > 2 ? std::string(text.substr(1, text.size() - 2)) : "";
}

std::optional<Frame> frame_from(std::string_view owner, std::string_view method, std::string_view file, uint32_t line) {
  if (owner.empty() || owner.find("$$Lambda") != std::string::npos || owner.starts_with("java/lang/invoke/LambdaForm$"))
    return std::nullopt;
  std::string function = std::string(owner).append(".").append(method);
  std::ranges::replace(function, '/', '.');
  return Frame{Language::kJava, std::move(function), std::string(file), line};
}

std::optional<Frame> name_frame(Interface* tools, Interface* jni, const FrameInfo& info) {
  void* declarer = nullptr;
  if (kGetMethodDeclaringClass(tools, info.method, &declarer) != 0) return std::nullopt;
  Answer<char> file{tools}, method{tools};
  const std::string owner = class_name(tools, declarer);
  kGetSourceFileName(tools, declarer, &file.value);
  kGetMethodName(tools, info.method, &method.value, nullptr, nullptr);
  kDeleteLocalRef(jni, declarer);
  return method.value ? frame_from(owner, method.value, file.value ? file.value : "", line_of(tools, info))
                      : std::nullopt;
}

}  // namespace tenure::runtimes::java
