#include "plan/solve.hpp"

#include <sched.h>

#include <numeric>

#include "base/error.hpp"
#include "plan/attempts.hpp"
#include "plan/validator.hpp"

namespace tenure::plan {
namespace {

constexpr Duration kLongestSearch = std::chrono::hours(24 * 365);

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Sets the offsets, and the sizes that follow from them.
void fill_in(const Problem& problem, const std::vector<Packing>& packings, Plan& plan) {
  for (const Packing& packing : packings) {
    for (size_t part = 0; part < packing.parts.size(); ++part) {
      const std::vector<Item>& items = packing.parts[part].items;
      for (size_t item = 0; item < items.size(); ++item)
        plan.offsets[items[item].buffer] = packing.placements[part][item];
    }
  }
  for (SpacePlan& space : plan.spaces) space.chunks.clear();
  for (size_t index = 0; index < plan.offsets.size(); ++index) {
    const Buffer& buffer = problem.buffers()[index];
    if (buffer.size == 0) continue;
    const uint64_t chunk_size = problem.spaces()[buffer.space].max_chunk.value_or(UINT64_MAX);
    const uint64_t chunk = plan.offsets[index] / chunk_size;
    std::vector<uint64_t>& chunks = plan.spaces[buffer.space].chunks;
    if (chunk >= chunks.size()) chunks.resize(chunk + 1);
    chunks[chunk] = std::max(chunks[chunk], plan.offsets[index] % chunk_size + buffer.size);
  }
  for (size_t index = 0; index < packings.size(); ++index) {
    SpacePlan& space = plan.spaces[index];
    space.required = std::reduce(space.chunks.begin(), space.chunks.end());
    space.proven_bound = packings[index].proven_bound;
    const uint64_t capacity = problem.spaces()[index].capacity.value_or(UINT64_MAX);
    space.fit = space.required <= capacity      ? Fit::kFits
                : space.proven_bound > capacity ? Fit::kImpossible
                                                : Fit::kNotFound;
  }
}

}  // namespace

Plan solve(const Problem& problem, const Options& options) {
  const Clock::time_point deadline = Clock::now() + std::min(options.time_limit, kLongestSearch);
  if (const auto fault = find_fault_in_fixed(problem)) throw InputError("the fixed " + fault->message);

  Plan plan{.spaces = std::vector<SpacePlan>(problem.spaces().size())};
  plan.offsets.reserve(problem.buffers().size());
  for (const Buffer& buffer : problem.buffers()) {
    plan.offsets.push_back(buffer.fixed_offset.value_or(0));
    if (buffer.size == 0) continue;
    const uint64_t start = plan.offsets.back() % problem.spaces()[buffer.space].max_chunk.value_or(UINT64_MAX);
    uint64_t& bound = plan.spaces[buffer.space].lower_bound;
    bound = std::max(bound, start + buffer.size);
  }

  std::vector<SplitSpace> spaces = split(problem);
  std::vector<Packing> packings(spaces.size());
  for (size_t index = 0; index < spaces.size(); ++index) {
    SpacePlan& space = plan.spaces[index];
    space.lower_bound = std::max<uint64_t>(space.lower_bound, spaces[index].peak);
    space.peak_time = spaces[index].peak_time;
    uint64_t stacked = 0;
    for (const uint32_t buffer : spaces[index].foundation) {
      plan.offsets[buffer] = stacked;
      stacked += problem.buffers()[buffer].size;
    }
    Packing& packing = packings[index];
    packing.parts = std::move(spaces[index].parts);
    packing.floor = packing.proven_bound = static_cast<Bytes>(space.lower_bound);
    for (const Part& part : packing.parts)
      packing.floor = std::max(packing.floor, part.base + std::ranges::max(part.load));
    if (!problem.spaces()[index].max_chunk) packing.proven_bound = packing.floor;
    if (const auto capacity = problem.spaces()[index].capacity) {
      packing.capacity = static_cast<Bytes>(std::min<uint64_t>(*capacity, kUnbounded));
    }
    for (const Part& part : packing.parts) packing.placements.push_back(pack_quickly(part, packing.floor));
  }
  fill_in(problem, packings, plan);

  std::vector<Packing*> unfinished;
  for (size_t index = 0; index < packings.size(); ++index) {
    if (static_cast<Bytes>(plan.spaces[index].required) > packings[index].goal() && !packings[index].parts.empty()) {
      unfinished.push_back(&packings[index]);
    }
  }
  if (!unfinished.empty()) {
    improve(unfinished, deadline, options.threads ? options.threads : usable_cores(), options.on_progress);
    fill_in(problem, packings, plan);
  }
  if (const auto fault = find_fault(problem, plan)) throw std::logic_error("the planner went wrong: " + fault->message);
  return plan;
}

}  // namespace tenure::plan
