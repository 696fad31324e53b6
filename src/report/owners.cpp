#include "report/owners.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"

namespace tenure::report {
namespace {

struct Engine {
  std::string_view name;
  std::string_view type_prefix;
  std::array<std::string_view, 3> module_prefixes;
};

constexpr Engine kEngines[] = {
    {"ONNX Runtime", "Ort", {"libonnxruntime", "onnxruntime_pybind"}},
    {"llama.cpp", "llama_", {"libllama", "libggml"}},
    {"PyTorch", "torch.", {"libtorch", "libc10", "libdjl_torch"}},
    {"CUDA", "cuMem", {"libcuda", "libcublas", "libcudnn"}},
};

auto frames_in(const record::ProcessRecording& recording, StackId stack) {
  return recording.stacks[static_cast<size_t>(stack)] |
         std::views::transform([&](FrameId id) -> const Frame& { return recording.frames[static_cast<size_t>(id)]; });
}

}  // namespace

std::string_view engine_of_type(std::string_view type) {
  for (const Engine& engine : kEngines) {
    if (type.starts_with(engine.type_prefix)) return engine.name;
  }
  return {};
}

std::string_view engine_of_module(std::string_view path) {
  // DJL puts its version in front of the name.
  const std::string_view name = file_name(path);
  for (const Engine& engine : kEngines) {
    for (const std::string_view prefix : engine.module_prefixes) {
      if (!prefix.empty() && name.find(prefix) != std::string_view::npos) return engine.name;
    }
  }
  return {};
}

std::string_view engine_in(const record::ProcessRecording& recording, StackId stack) {
  std::string_view outermost;
  for (const Frame& frame : frames_in(recording, stack)) {
    if (const std::string_view engine = engine_of_module(frame.module); !engine.empty()) outermost = engine;
  }
  return outermost;
}

bool is_runtimes_own(const record::ProcessRecording& recording, StackId stack) {
  for (const Frame& frame : frames_in(recording, stack)) {
    const std::string_view name = file_name(frame.module);
    if (name.starts_with("libtenure") || name.starts_with("libc.so") || name.starts_with("libstdc++")) continue;
    return name == "libjvm.so" || name == "libcoreclr.so" || name.starts_with("libclr");
  }
  return false;
}

bool is_from_import(const record::ProcessRecording& recording, StackId stack) {
  return std::ranges::any_of(frames_in(recording, stack),
                             [](const Frame& frame) { return frame.file.starts_with("<frozen importlib"); });
}

}  // namespace tenure::report
