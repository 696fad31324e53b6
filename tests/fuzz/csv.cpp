// A list of buffers, through the solver and its validator, and back to CSV.
#include "base/error.hpp"
#include "base/text.hpp"
#include "fuzz.hpp"
#include "plan/buffer_table.hpp"
#include "plan/solve.hpp"
#include "plan/validator.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tenure;
  using fuzz::require;
  std::optional<plan::BufferTable> table;
  try {
    table.emplace(std::string(fuzz::Input(data, size).rest()));
  } catch (const InputError& refusal) {
    require(printable(refusal.what()) == refusal.what(), "a refusal is printable");
    return 0;
  }
  plan::Problem& problem = table->problem();
  const plan::Plan quick = solve(problem, {.time_limit = {}, .threads = 1});
  if (size % 2 != 0) problem.set_capacity(0, quick.spaces[0].lower_bound);
  const plan::Plan plan = solve(problem, {.time_limit = std::chrono::milliseconds(2), .threads = 1});
  require(!find_fault(problem, plan), "the plan is valid");
  for (size_t index = 0; index < plan.spaces.size(); ++index) {
    const plan::SpacePlan& space = plan.spaces[index];
    require(space.lower_bound <= space.proven_bound && space.proven_bound <= space.required, "the bounds are bounds");
    require(space.required <= quick.spaces[index].required, "searching does no harm");
  }
  try {
    plan::BufferTable placed(table->with_offsets(plan.offsets));
    require(solve(placed.problem(), {.time_limit = {}}).offsets == plan.offsets, "the output reads back as the plan");
  } catch (const InputError& refusal) {
    // Fixed offsets count towards the limit on bytes.
    require(std::string_view(refusal.what()).find("2^60") != std::string_view::npos, refusal.what());
  }
  return 0;
}
