// Where the command puts things for the process to find.
#pragma once

#include "attach/inside.hpp"

namespace tenure::attach {

struct Place {
  std::string path;  // as the process names it
  Descriptor folder{-1};
  Descriptor parent{-1};
};

// It is not open unless it is a folder that only that user can enter.
Descriptor open_private(const User& user, const Descriptor& parent, const std::string& name);

// A folder of that name that only the process's user can enter, in the first temporary folder that allows it.
Place private_folder(const Inside& inside, const std::string& name, bool is_for_code);

// The agent, as the process names it. If the process cannot read tenure's `libraries`, it gets copies, which stay.
std::string agent_for(const Inside& inside, const std::string& libraries);

}  // namespace tenure::attach
