// Judges plans. It shares no code with the solvers.
#pragma once

#include <span>

#include "plan/problem.hpp"

namespace tenure::plan {

struct Fault {
  size_t buffer = 0;
  std::string message;
};

// The first thing wrong with `offsets`: a collision, a broken alignment or fixed offset, or a straddled chunk.
std::optional<Fault> find_fault(const Problem& problem, std::span<const uint64_t> offsets);

// That, and whether each space holds its buffers and is within the capacity that it is said to fit.
std::optional<Fault> find_fault(const Problem& problem, const Plan& plan);

// Fixed buffers that collide, so that no plan exists.
std::optional<Fault> find_fault_in_fixed(const Problem& problem);

}  // namespace tenure::plan
