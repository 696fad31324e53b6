// A GGUF model's figures from the user's own llama.cpp, which loads no weights for them.
#pragma once

#include <map>

#include "cli/plan/engine_child.hpp"
#include "cli/plan/model_devices.hpp"
#include "model/settings.hpp"

namespace tenure::cli {

// Each call throws EngineFailure.
class DryRun {
 public:
  DryRun(const std::string& library, std::string file, const Machine& machine, Duration patience);

  // False if the engine lacks the machine's GPUs, and so can plan only for the host.
  bool has_gpus() const { return !gpus_.empty(); }

  // An answer that is known already takes no time.
  const std::vector<model::Need>& needs(const model::Model& model, const model::Settings& settings, Duration patience);

 private:
  EngineChild child_;
  std::string file_;
  std::vector<size_t> gpus_;  // the engine's number for each of the machine's
  std::map<Message, std::vector<model::Need>> known_;
};

}  // namespace tenure::cli
