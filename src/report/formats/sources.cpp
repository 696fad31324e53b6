#include "report/formats/sources.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::report {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kLinesAround = 3;
constexpr size_t kLargestSource = 4 * kMiB;
constexpr size_t kMostFolderLevels = 16;

bool is_source(const fs::path& path) {
  constexpr std::string_view kSuffixes[] = {".c",  ".cc",   ".cpp", ".cxx",   ".cu",  ".cuh", ".h",
                                            ".hh", ".hpp",  ".hxx", ".py",    ".pyx", ".cs",  ".fs",
                                            ".rs", ".java", ".kt",  ".scala", ".go"};
  return std::ranges::count(kSuffixes, lower_case(path.extension().native())) != 0;
}

// A class file names its source without a folder, so that comes from the package.
fs::path package_folder(const Frame& frame) {
  std::string name = frame.function;
  for (int part = 0; part < 2; ++part) name.resize(name.rfind('.') == std::string::npos ? 0 : name.rfind('.'));
  std::ranges::replace(name, '.', '/');
  return fs::path(name).relative_path();
}

std::vector<fs::path> candidates(const Frame& frame, const Sources& sources) {
  std::vector<fs::path> paths;
  const auto add_java = [&](const fs::path& folder) {
    if (frame.language != Language::kJava) return;
    for (const char* root : {"", "src", "src/main/java", "src/main/kotlin"}) {
      paths.push_back(folder / root / package_folder(frame) / frame.file);
    }
  };
  for (const fs::path folder : sources.folders) {
    add_java(folder);
    // It was built somewhere else: the longest end of its path that exists here.
    std::string_view rest = frame.file;
    for (size_t level = 0; level < kMostFolderLevels; ++level) {
      if (!rest.starts_with('/')) paths.push_back(folder / rest);
      if (rest.find('/') == std::string_view::npos) break;
      rest.remove_prefix(rest.find('/') + 1);
    }
  }
  add_java(".");
  paths.emplace_back(frame.file);
  return paths;
}

std::optional<Excerpt> excerpt_of(const fs::path& path, uint32_t line) {
  std::error_code absent;
  const fs::path real = fs::canonical(path, absent);
  struct stat status{};
  if (absent || !is_source(real) || stat(real.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const std::string text = read_file(real, kLargestSource).value_or("");
  Excerpt excerpt{.first_line = line > kLinesAround ? line - kLinesAround : 1,
                  .modified_unix_ms = static_cast<uint64_t>(status.st_mtim.tv_sec) * 1000};
  std::string_view rest = text;
  for (uint64_t number = 1; !rest.empty() && number <= uint64_t{line} + kLinesAround; ++number) {
    const std::string_view one = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), one.size() + 1));
    if (number < excerpt.first_line) continue;
    std::string& plain = excerpt.lines.emplace_back();
    for (const char letter : one) plain.append(letter == '\t' ? 4 : letter != '\r', letter == '\t' ? ' ' : letter);
  }
  if (excerpt.first_line + excerpt.lines.size() <= line) return std::nullopt;
  return excerpt;
}

}  // namespace

void check_source_folders(const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    if (std::error_code absent; !fs::is_directory(folder, absent)) {
      throw InputError(strf("--source: {} is not a folder", printable(folder)));
    }
  }
}

std::optional<Excerpt> find_excerpt(const Frame& frame, const Sources& sources) {
  if (!sources.wanted || !frame.line || !is_source(frame.file)) return std::nullopt;
  for (const fs::path& path : candidates(frame, sources)) {
    if (std::optional<Excerpt> excerpt = excerpt_of(path, frame.line)) return excerpt;
  }
  return std::nullopt;
}

}  // namespace tenure::report
