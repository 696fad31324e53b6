// What package managers have left on disk about the files that they installed. Where those records are gone, as on
// another machine, nothing is known.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace tenure::report {

class Installed {
 public:
  enum class From { kNowhere, kRegistry, kOwnProject };

  // By the RECORD files of the distributions in any folder above it.
  From python_file(const std::string& path);
  // By the deps.json beside it.
  bool is_packaged_assembly(const std::string& path);
  size_t jars_beside(const std::string& path);

 private:
  const std::map<std::string, From>& distributions_in(const std::filesystem::path& folder);

  std::map<std::string, std::map<std::string, From>> python_folders_;  // by the first part of each installed path
  std::map<std::string, std::set<std::string>> packaged_assemblies_;
  std::map<std::string, size_t> jar_counts_;
};

}  // namespace tenure::report
