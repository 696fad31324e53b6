#include "report/code/authorship.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "engines/registry.hpp"

namespace tenure::report {
namespace {

using runtimes::Author;

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::string path_in(std::string_view url) {
  url.remove_prefix(std::min(url.size(), url.find('/')));
  std::string path;
  for (size_t at = 0; at < url.size(); ++at) {
    uint8_t byte = 0;
    const bool is_escape = url[at] == '%' && at + 2 < url.size() &&
                           std::from_chars(&url[at + 1], &url[at + 2] + 1, byte, 16).ptr == &url[at + 2] + 1;
    path.push_back(is_escape ? static_cast<char>(byte) : url[at]);
    if (is_escape) at += 2;
  }
  return path;
}

// A folder of classes, loose or inside an application's archive.
bool is_compiled_here(std::string_view source) {
  return has_any(source, {"BOOT-INF/classes", "WEB-INF/classes"}) ||
         (source.starts_with("file:") && !has_any(source, {".jar", ".war", ".zip"}));
}

bool is_downloaded(std::string_view source) { return has_any(source, {"/.m2/", "/.gradle/", "/.ivy2/", "/coursier/"}); }

bool is_installed_library(std::string_view module) {
  return has_any(module, {"/site-packages/", "/dist-packages/", "/.javacpp/", "/.nuget/"}) ||
         module.starts_with("/usr/lib") || module.starts_with("/lib");
}

// Whether `text` has `name` as whole parts. With `at_start`, as its first.
bool has_parts(std::string_view text, std::string_view name, std::string_view separators, bool at_start) {
  const auto is_edge = [&](size_t at) { return at >= text.size() || separators.find(text[at]) != std::string::npos; };
  for (size_t at = text.find(name); at != std::string::npos && !(at_start && at); at = text.find(name, at + 1)) {
    if ((at == 0 || name.starts_with('/') || is_edge(at - 1)) && is_edge(at + name.size())) return true;
  }
  return false;
}

}  // namespace

// Some second parts name a host of many projects.
std::string_view root_of(const Frame& frame) {
  const std::string_view package = home_of(frame);
  size_t end = package.find('.');
  if (end != std::string_view::npos) end = package.find('.', end + 1);
  const std::string_view root = package.substr(0, end);
  const bool is_shared = root.ends_with(".github") || root.ends_with(".gitlab") || root.ends_with(".apache");
  return is_shared && end != std::string_view::npos ? package.substr(0, package.find('.', end + 1)) : root;
}

Authorship::Authorship(const record::ProcessRecording& recording, std::span<const std::string> patterns,
                       Installed& installed)
    : patterns_(patterns), installed_(installed) {
  for (const record::Series& series : recording.series) {
    const std::vector<FrameId>& stack = recording.stacks[static_cast<size_t>(series.key.stack)];
    if (series.key.subject == record::Subject::kFigure && series.key.type == record::kMainClass && !stack.empty())
      main_class_ = &recording.frames[static_cast<size_t>(stack.front())];
  }
  for (const Frame& frame : recording.frames) {
    if (frame.language == Language::kJava && is_compiled_here(frame.source)) own_java_roots_.emplace(root_of(frame));
  }
  // Spring Boot's archives, test runners and servers start in a class of their own.
  const bool has_launcher = std::ranges::any_of(
      recording.frames, [](const Frame& frame) { return has_any(frame.source, {"BOOT-INF/", "WEB-INF/"}); });
  if (main_class_ && !has_launcher && !is_downloaded(main_class_->source) && main_class_->source.starts_with("file:"))
    own_java_roots_.emplace(root_of(*main_class_));
  for (const Frame& frame : recording.frames) {
    if (frame.language != Language::kNative && !with_evident_code_.contains(frame.language) &&
        weigh(frame) == Claim::kEvident)
      with_evident_code_.insert({frame.language, Language::kNative});
  }
}

bool Authorship::is_named(const Frame& frame) const {
  return std::ranges::any_of(patterns_, [&](std::string_view pattern) {
    while (pattern.ends_with('*') || pattern.ends_with('.') || pattern.ends_with('/') || pattern.ends_with(':'))
      pattern.remove_suffix(1);
    if (pattern.empty()) return false;
    std::string as_path(pattern);
    std::ranges::replace(as_path, '.', '/');
    if (frame.language == Language::kPython ? has_parts(frame.file, as_path, "/.", false)
                                            : has_parts(frame.function, pattern, ".:$", true)) {
      return true;
    }
    return has_parts(frame.file, pattern, "/", false) || has_parts(frame.module, pattern, "/", false) ||
           has_parts(path_in(frame.source), pattern, "/!", false);
  });
}

Claim Authorship::weigh_java(const Frame& frame) const {
  constexpr size_t kFewestInFramework = 20;
  // The binding does not record sources.
  if (frame.source.empty()) return own_java_roots_.contains(root_of(frame)) ? Claim::kEvident : Claim::kPossible;
  if (is_compiled_here(frame.source)) return Claim::kEvident;
  if (frame.source.starts_with("jrt:") || has_any(frame.function, {".shaded.", ".shadow.", ".relocated."}))
    return Claim::kNone;
  if (own_java_roots_.contains(root_of(frame))) return Claim::kEvident;
  if (is_downloaded(frame.source) || has_any(frame.source, {"BOOT-INF/", "WEB-INF/"})) return Claim::kNone;
  // A job's jar, which a framework with a folder of its own has loaded.
  const bool is_job = main_class_ && installed_.jars_beside(path_in(main_class_->source)) >= kFewestInFramework &&
                      frame.source.starts_with("file:") && installed_.jars_beside(path_in(frame.source)) == 0;
  return is_job ? Claim::kEvident : Claim::kPossible;
}

Claim Authorship::weigh_python(const Frame& frame) const {
  const Installed::From from = installed_.python_file(frame.file);
  const Author author = engines::author_of(frame);
  const bool is_ours = author == Author::kTenureShim;
  if (from == Installed::From::kOwnProject && !is_ours) return Claim::kEvident;
  if (author != Author::kUser || from == Installed::From::kRegistry || frame.file.empty()) return Claim::kNone;
  // That may be `python -c`, or the script through which a package's command starts.
  const bool is_unclear =
      frame.file.starts_with('<') || (home_of(frame).ends_with("/bin") && !frame.file.ends_with(".py"));
  return is_unclear ? Claim::kPossible : Claim::kEvident;
}

Claim Authorship::weigh_csharp(const Frame& frame) const {
  if (frame.source.empty()) return frame.line ? Claim::kEvident : Claim::kPossible;
  const bool is_foreign =
      has_any(frame.source, {"/shared/Microsoft.", "/.nuget/"}) || installed_.is_packaged_assembly(frame.source);
  return is_foreign ? Claim::kNone : Claim::kEvident;
}

Claim Authorship::weigh(const Frame& frame) const {
  if (frame.function == kHandOver) return Claim::kNone;
  if (frame.language == Language::kPython) return weigh_python(frame);
  if (engines::author_of(frame) != Author::kUser) return Claim::kNone;
  if (frame.language == Language::kJava) return weigh_java(frame);
  if (frame.language == Language::kCSharp) return weigh_csharp(frame);
  if (is_installed_library(frame.module)) return Claim::kNone;
  // Beside a managed program, a library that has no debug information is seldom the user's.
  return frame.line ? Claim::kEvident : Claim::kPossible;
}

Claim Authorship::claim_to(const Frame& frame) const {
  if (is_named(frame)) return Claim::kNamed;
  const Claim claim = weigh(frame);
  return claim == Claim::kPossible && with_evident_code_.contains(frame.language) ? Claim::kNone : claim;
}

bool Authorship::is_worth_naming(const Frame& native) const {
  return (engines::author_of_module(native.module) == Author::kUser && !is_installed_library(native.module)) ||
         is_named(native);
}

}  // namespace tenure::report
