// Finds the user's own line in a stack.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "engines/registry.hpp"
#include "record/reader.hpp"
#include "report/code/authorship.hpp"
#include "report/code/symbolizer.hpp"

namespace tenure::report {

using engines::is_users;

struct Provenance {
  std::optional<Frame> site;
  std::vector<Frame> stack;
};

class Sites {
 public:
  // `own` has the patterns of --own.
  Sites(const record::ProcessRecording& recording, Symbolizer& symbolizer, std::span<const std::string> own = {})
      : recording_(recording), symbolizer_(symbolizer), authorship_(recording, own, symbolizer.installed()) {}

  // Both, for a report to keep. A process has a budget for those: past it the stack is left out, and then the site.
  Provenance copy_of(StackId stack);
  bool left_some_out() const { return left_some_out_; }

  // The innermost frame of the user's own code. One that --own names beats any other, and then a managed one.
  std::optional<Frame> site_of(StackId stack);
  // The user's next frame outside the site.
  std::optional<Frame> caller_of(StackId stack);
  // Innermost first, without tenure's own frames.
  std::vector<Frame> frames_of(StackId stack);
  // What one recorded frame stands for: nothing if it is tenure's own, several where calls were inlined.
  const std::vector<Frame>& resolved(FrameId id);
  // The name of the native variable that this stack of one frame points at, or its module's.
  std::string variable_at(StackId place);
  // The user's packages and namespaces.
  std::vector<std::string> own_homes() const;

 private:
  bool is_linked_in(const Frame& frame, StackId stack);
  std::vector<const Frame*> own_frames(StackId stack, size_t most);

  const record::ProcessRecording& recording_;
  Symbolizer& symbolizer_;
  const Authorship authorship_;
  std::unordered_set<FrameId> named_by_user_;
  std::unordered_map<FrameId, std::vector<Frame>> resolved_;
  uint64_t copied_bytes_ = 0;
  bool left_some_out_ = false;
};

// "App.rerank (App.java:11)", or as much of that as is known. It is not yet safe to print.
std::string describe(const Frame& frame);

}  // namespace tenure::report
