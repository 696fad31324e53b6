#include "cli/plan/engine_search.hpp"

#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/cpu.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/words.hpp"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;

struct Habits {
  std::string_view library;
  std::string_view program;                // whose folder on the PATH is a place to look
  std::vector<std::string_view> patterns;  // below such a place
  std::vector<std::string_view> caches;    // below the home folder
};

Habits habits_of(EngineKind kind) {
  if (kind == EngineKind::kLlama) {
    return {"libllama",
            "llama-server",
            {"libllama.so*", "{lib,lib64,bin,build/bin}/libllama.so*",
             "lib/python3*/site-packages/llama_cpp/lib/libllama.so*"}};
  }
  return {"libonnxruntime",
          "python3",
          {"libonnxruntime.so*", "{lib,lib64,capi,runtimes/linux-" TENURE_CPU_IN_NUGET "/native}/libonnxruntime.so*",
           "lib/python3*/site-packages/onnxruntime/capi/libonnxruntime.so*", "onnxruntime-[0-9]*[0-9].jar"},
          {".nuget/packages/microsoft.ml.onnxruntime/*/runtimes/linux-" TENURE_CPU_IN_NUGET "/native/libonnxruntime.so",
           ".m2/repository/com/microsoft/onnxruntime/onnxruntime/*/onnxruntime-[0-9]*[0-9].jar"}};
}

// Of several, the latest version.
std::optional<std::string> match(const fs::path& folder, const std::vector<std::string_view>& patterns) {
  std::string literal;
  for (const char letter : folder.native())
    literal += std::strchr("*?[]{},\\", letter) ? std::string{'\\', letter} : std::string{letter};
  for (const std::string_view pattern : patterns) {
    glob_t found{};
    std::optional<std::string> latest;
    if (glob(strf("{}/{}", literal, pattern).c_str(), GLOB_BRACE, nullptr, &found) == 0) {
      latest = *std::max_element(found.gl_pathv, found.gl_pathv + found.gl_pathc,
                                 [](const char* one, const char* other) { return strverscmp(one, other) < 0; });
    }
    globfree(&found);
    if (latest) return latest;
  }
  return std::nullopt;
}

// A program's libraries are beside it, or in the folder beside its own.
std::optional<std::string> near_program(const fs::path& program, const Habits& habits) {
  std::error_code error;
  for (const fs::path& path : {program, fs::canonical(program, error)}) {
    if (path.empty()) continue;
    if (auto found = match(path.parent_path(), habits.patterns)) return found;
    if (auto found = match(path.parent_path().parent_path(), habits.patterns)) return found;
  }
  return std::nullopt;
}

std::optional<std::string> engine_at(const std::string& given, EngineKind kind) {
  std::error_code error;
  const fs::path path = fs::absolute(given, error).lexically_normal();
  if (!fs::exists(path, error))
    throw InputError(strf("--engine {}: there is no such file or folder", printable(given)));
  const Habits habits = habits_of(kind);
  if (fs::is_directory(path, error)) return match(path, habits.patterns);
  const std::string name = path.filename();
  if (name.starts_with("llama-")) return kind == EngineKind::kLlama ? near_program(path, habits) : std::nullopt;
  // A library of any other name is taken for the engine that is wanted.
  const bool others = name.find(kind == EngineKind::kLlama ? "onnxruntime" : "llama") != std::string::npos;
  return others ? std::nullopt : std::optional(path.native());
}

std::vector<fs::path> folders_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::vector<fs::path> folders;
  for (const std::string_view folder : pieces_of(value ? value : "", ":")) {
    if (folder.starts_with('/')) folders.emplace_back(folder);
  }
  return folders;
}

}  // namespace

std::optional<std::string> named_engine(const PlanOptions& options, EngineKind kind) {
  const EngineKind other = kind == EngineKind::kLlama ? EngineKind::kOnnxRuntime : EngineKind::kLlama;
  for (const std::string& given : options.engines) {
    if (given == "none") continue;
    if (auto found = engine_at(given, kind)) return found;
    if ((options.files.size() > 1 || options.engines.size() > 1) && engine_at(given, other)) continue;
    throw InputError(strf("--engine {}: there is no {} there", printable(given), habits_of(kind).library));
  }
  return std::nullopt;
}

std::optional<std::string> installed_engine(const PlanOptions& options, EngineKind kind) {
  if (!options.engines.empty()) return std::nullopt;
  const Habits habits = habits_of(kind);
  for (const char* variable : {"LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const fs::path& folder : folders_in(variable)) {
      if (auto found = match(folder, habits.patterns)) return found;
    }
  }
  for (const fs::path& folder : folders_in("PATH")) {
    std::error_code absent;
    if (!fs::exists(folder / habits.program, absent)) continue;
    if (auto found = near_program(folder / habits.program, habits)) return found;
  }
  for (const char* folder : {"/usr/local", "/usr", "/usr/lib/" TENURE_CPU_IN_DEBIAN "-linux-gnu"}) {
    if (auto found = match(folder, habits.patterns)) return found;
  }
  const std::vector<fs::path> home = folders_in("HOME");
  return home.empty() ? std::nullopt : match(home.front(), habits.caches);
}

}  // namespace tenure::cli
