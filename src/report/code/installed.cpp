#include "report/code/installed.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::report {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostEntries = 20'000;

std::vector<fs::path> entries_ending(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> found;
  std::error_code error;
  size_t seen = 0;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end && seen++ < kMostEntries;
       entry.increment(error)) {
    if (entry->path().native().ends_with(ending)) found.push_back(entry->path());
  }
  return found;
}

std::string text_of(const fs::path& file) {
  std::error_code absent;
  return fs::is_regular_file(file, absent) ? read_file(file, 16 * kMiB).value_or("") : "";
}

// conda's packages were built from a folder too.
bool was_installed_from_folder(const fs::path& distribution) {
  return text_of(distribution / "direct_url.json").find("\"dir_info\"") != std::string::npos &&
         !text_of(distribution / "INSTALLER").starts_with("conda");
}

}  // namespace

const std::map<std::string, Installed::From>& Installed::distributions_in(const fs::path& folder) {
  const auto [entry, is_new] = python_folders_.try_emplace(folder);
  if (!is_new) return entry->second;
  for (const fs::path& distribution : entries_ending(folder, ".dist-info")) {
    const From from = was_installed_from_folder(distribution) ? From::kOwnProject : From::kRegistry;
    const std::string record = text_of(distribution / "RECORD");
    for (const auto piece : std::views::split(record, '\n')) {
      const std::string_view line(piece.begin(), piece.end());
      entry->second.try_emplace(std::string(line.substr(0, line.find_first_of("/,"))), from);
    }
  }
  return entry->second;
}

Installed::From Installed::python_file(const std::string& path) {
  constexpr int kDeepestPackage = 16;
  fs::path part = path;
  for (int depth = 0; depth < kDeepestPackage && part.is_absolute() && part.has_filename(); ++depth) {
    const std::map<std::string, From>& names = distributions_in(part.parent_path());
    if (const auto found = names.find(part.filename()); found != names.end()) return found->second;
    part = part.parent_path();
  }
  return From::kNowhere;
}

bool Installed::is_packaged_assembly(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  const auto [entry, is_new] = packaged_assemblies_.try_emplace(folder);
  for (const fs::path& file : is_new ? entries_ending(folder, ".deps.json") : std::vector<fs::path>()) {
    try {
      const auto listing = nlohmann::json::parse(text_of(file));
      for (const auto& target : listing.at("targets")) {
        for (const auto& [name, library] : target.items()) {
          const std::string kind = listing.at("libraries").at(name).at("type");
          if ((kind != "package" && kind != "runtimepack") || !library.contains("runtime")) continue;
          for (const auto& assembly : library["runtime"].items()) entry->second.emplace(file_name(assembly.key()));
        }
      }
    } catch (const nlohmann::json::exception&) {  // then it is no evidence
    }
  }
  return entry->second.contains(std::string(file_name(path)));
}

size_t Installed::jars_beside(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  const auto [entry, is_new] = jar_counts_.try_emplace(folder);
  if (is_new) entry->second = entries_ending(folder, ".jar").size();
  return entry->second - std::min<size_t>(entry->second, 1);
}

}  // namespace tenure::report
