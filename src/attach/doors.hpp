// The ways into a process. Each has it load `agent` and begin a visit in `folder`, or throws CannotEnter.
#pragma once

#include <memory>
#include "attach/inside.hpp"

namespace tenure::attach {

class Door {
 public:
  virtual ~Door() = default;
  virtual void enter(const std::string& agent, const std::string& folder) = 0;
};

// These only look, so a refusal leaves nothing behind. They are null for a process without that runtime.
std::unique_ptr<Door> find_java_door(const Inside& inside);
std::unique_ptr<Door> find_dotnet_door(const Inside& inside);
std::unique_ptr<Door> find_ptrace_door(const Process& process);

// Throws CannotEnter if a filter on its system calls might end the process for what the agent does.
void check_filters(const Process& process);

}  // namespace tenure::attach
