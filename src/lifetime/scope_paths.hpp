// A recording keeps each path for good, and programs name scopes after requests. This keeps the paths few.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tenure::lifetime {

// Under one parent, the first few names that differ only in their numbers stay, and later ones become one pattern, such
// as "request-*". Past further limits, names become "(other)", and deep scopes count as their ancestor.
class ScopePaths {
 public:
  using Id = uint32_t;
  static constexpr Id kProcess = 0;

  // The same name always gives the same path. It may be `parent` itself.
  Id child(Id parent, const std::string& name);
  const std::string& text(Id path) const { return paths_[path].text; }
  Id parent(Id path) const { return paths_[path].parent; }

 private:
  struct Path {
    std::string text;
    Id parent = kProcess;
    unsigned depth = 0;
    std::map<std::string, Id> children;
    std::map<std::string, unsigned> names_by_pattern;
  };

  Id add(Id parent, const std::string& name);

  std::vector<Path> paths_{1};
};

}  // namespace tenure::lifetime
