#include "record/visit.hpp"

#include <unistd.h>

#include "base/files.hpp"

namespace tenure::record {

void remove_files_in(int folder) {
  for (const std::string& name : names_in(folder)) unlinkat(folder, name.c_str(), 0);
}

}  // namespace tenure::record
