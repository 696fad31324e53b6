#include "lifetime/types.hpp"

#include <array>
#include <cstdio>

namespace tenure::lifetime {

const char* name_of(Space space) {
  static const auto names = [] {
    std::array<char[12], kSpaceCount> made{"host", "pinned"};
    for (unsigned device = 0; device < TENURE_MAX_DEVICES; ++device) {
      std::snprintf(made[TENURE_CUDA(device)], sizeof made[0], "cuda:%u", device);
    }
    return made;
  }();
  return names[index_of(space)];
}

void fail(tenure_status status, std::string_view message) { throw Failure(status, {std::string(message)}); }

}  // namespace tenure::lifetime
