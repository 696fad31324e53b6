#include "model/model.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tenure::model {

void Stored::add(uint64_t bytes) {
  uint64_t alignment = 16;
  for (uint64_t& sum : sums_) {
    sum += next_multiple(bytes, alignment);
    alignment *= 2;
  }
}

bool Model::has_experts() const {
  return std::ranges::any_of(
      layers, [](const Layer& layer) { return static_cast<bool>(layer.stored[static_cast<size_t>(Stay::kExpert)]); });
}

}  // namespace tenure::model
