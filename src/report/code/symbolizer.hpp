// Turns addresses in modules into functions and source lines.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/stack.hpp"
#include "report/code/installed.hpp"

namespace tenure::report {

class Symbolizer {
 public:
  // Without names, `resolve` reads no module, and a native frame stays an address.
  // `open_module` is for a process that sees other files than this one does.
  using Opener = std::function<Descriptor(const std::string& path)>;
  explicit Symbolizer(bool gives_names = true, Opener open_module = {});
  ~Symbolizer();

  // The frame with what could be found, then one for each call that it was inlined into. Without `lines` only the
  // module's own symbols are read, which is much quicker for a large library.
  std::vector<Frame> resolve(const Frame& frame, bool lines);

  // The function at that address, or empty. It is looked up once, with or without names.
  const std::string& function_at(const Frame& frame);

  // The variable at that address, or empty.
  std::string variable_at(const Frame& place);

  // Says which modules were gone or had changed, where lines were wanted.
  const std::set<std::string>& notices() const { return notices_; }

  // It is kept for as long as the modules are.
  Installed& installed() { return installed_; }

 private:
  class Image;

  Image& image_of(const Frame& frame, bool lines);

  bool gives_names_;
  Opener open_module_;
  Installed installed_;
  std::map<std::tuple<std::string, std::string, bool>, std::unique_ptr<Image>> images_;
  std::map<std::tuple<std::string, std::string, uint64_t>, std::string> functions_;
  std::set<std::string> notices_;
};

}  // namespace tenure::report
