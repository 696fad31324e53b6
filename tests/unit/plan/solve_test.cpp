#include "plan/solve.hpp"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "base/error.hpp"
#include "plan/attempts.hpp"
#include "plan/best_fit.hpp"
#include "plan/validator.hpp"

namespace tenure::plan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The tests end by finding or proving something, never by the clock.
const Options kPatient{.time_limit = std::chrono::minutes(2), .threads = 2};
const Options kHeuristicOnly{.time_limit = {}};

Problem problem_of(const std::vector<Buffer>& buffers, const Space& space = {"host"}) {
  Problem problem;
  problem.add_space(space);
  for (const Buffer& buffer : buffers) problem.add(buffer);
  return problem;
}

struct Features {
  bool constraints = false;  // alignments, gaps and a fixed offset
  bool windows = false;
  std::optional<uint64_t> max_chunk;
};

Problem random_problem(unsigned seed, int count, const Features& features) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  std::vector<Buffer> buffers(count);
  for (Buffer& buffer : buffers) {
    buffer.lower = below(count);
    buffer.upper = buffer.lower + 1 + below(count / 2 + 1);
    buffer.size = 1 + below(6);
    if (!features.constraints) continue;
    buffer.alignment = seed % 5 ? 1 + below(4) : 2 + 2 * below(2);
    if (below(3) == 0) {
      const int64_t start = buffer.lower + below(buffer.upper - buffer.lower);
      const uint64_t begin = features.windows ? below(static_cast<int64_t>(buffer.size)) : 0;
      buffer.gaps.push_back({start, start + 1, begin, begin + features.windows});
    }
  }
  if (features.constraints && !features.max_chunk && seed % 2)
    buffers[0].fixed_offset = buffers[0].alignment * below(4);
  return problem_of(buffers, {.name = "host", .max_chunk = features.max_chunk});
}

// Judges by single bytes at single times.
bool collide(const Buffer& a, uint64_t at_a, const Buffer& b, uint64_t at_b) {
  const auto uses = [](const Buffer& buffer, uint64_t offset, int64_t time, uint64_t byte) {
    for (const Extent& gap : buffer.gaps) {
      if (gap.lower <= time && time < gap.upper) return offset + gap.begin <= byte && byte < offset + gap.end;
    }
    return true;
  };
  for (uint64_t byte = std::max(at_a, at_b); byte < std::min(at_a + a.size, at_b + b.size); ++byte) {
    for (int64_t time = std::max(a.lower, b.lower); time < std::min(a.upper, b.upper); ++time) {
      if (uses(a, at_a, time, byte) && uses(b, at_b, time, byte)) return true;
    }
  }
  return false;
}

// Tries every offset for every buffer.
bool can_fit(const std::vector<Buffer>& buffers, uint64_t capacity, std::vector<uint64_t>& offsets) {
  if (offsets.size() == buffers.size()) return true;
  const Buffer& buffer = buffers[offsets.size()];
  for (uint64_t offset = 0; offset + buffer.size <= capacity; offset += buffer.alignment) {
    bool is_free = buffer.fixed_offset.value_or(offset) == offset;
    for (size_t other = 0; is_free && other < offsets.size(); ++other) {
      is_free = !collide(buffer, offset, buffers[other], offsets[other]);
    }
    if (!is_free) continue;
    offsets.push_back(offset);
    if (can_fit(buffers, capacity, offsets)) return true;
    offsets.pop_back();
  }
  return false;
}

// A rectangle of `height` cut into pieces, which therefore fit in it with no byte to spare.
std::vector<Buffer> jigsaw(unsigned seed, int64_t width, uint64_t height) {
  std::mt19937 random(seed);
  std::vector<uint64_t> skyline(width);
  std::vector<Buffer> buffers;
  for (auto low = skyline.begin(); *low < height; low = std::ranges::min_element(skyline)) {
    const auto flat = std::find_if(low, skyline.end(), [&](uint64_t level) { return level != *low; }) - low;
    const int64_t length = 1 + static_cast<int64_t>(random() % flat);
    const uint64_t size = std::min<uint64_t>(height - *low, 1 + random() % (height / 3));
    buffers.push_back({.lower = low - skyline.begin(), .upper = low - skyline.begin() + length, .size = size});
    std::fill_n(low, length, *low + size);
  }
  return buffers;
}

TEST(Validator, AgreesWithAByteByByteCheck) {
  int valid = 0;
  for (unsigned seed = 0; seed < 1000; seed += 2) {
    const Problem problem = random_problem(seed, 5, {.constraints = true, .windows = true});
    const std::vector<Buffer>& buffers = problem.buffers();
    std::mt19937 random(seed);
    std::vector<uint64_t> offsets;
    bool collision = false;
    for (const Buffer& buffer : buffers) {
      const uint64_t offset = random() % 8 * buffer.alignment;
      for (size_t other = 0; other < offsets.size(); ++other)
        collision |= collide(buffer, offset, buffers[other], offsets[other]);
      offsets.push_back(offset);
    }
    ASSERT_EQ(find_fault(problem, offsets).has_value(), collision) << "seed " << seed;
    valid += !collision;
  }
  EXPECT_THAT(valid, testing::AllOf(testing::Gt(50), testing::Lt(450)));
}

TEST(Validator, NamesEachKindOfFault) {
  const Problem problem =
      problem_of({{"a", 0, 2, 8, 4}, {.id = "b", .lower = 1, .upper = 3, .size = 4, .fixed_offset = 4}},
                 {.name = "host", .capacity = 20, .max_chunk = 16});
  const auto fault = [&](const std::vector<uint64_t>& offsets) {
    return find_fault(problem, offsets).value_or(Fault{}).message;
  };
  EXPECT_EQ(fault({8, 4}), "");
  EXPECT_EQ(fault({0, 4}), "buffers 'a' and 'b' both use byte 4 at time 1");
  EXPECT_EQ(fault({17, 4}), "buffer 'a' is not aligned");
  EXPECT_EQ(fault({12, 4}), "buffer 'a' lies across the end of a chunk");
  EXPECT_EQ(fault({8, 0}), "buffer 'b' is not at its fixed offset");
  EXPECT_EQ(fault({UINT64_MAX - 3, 4}), "buffer 'a' ends beyond the last address");
  EXPECT_EQ(fault({8}), "1 offset for 2 buffers");

  Plan plan = solve(problem, kPatient);
  plan.spaces[0].fit = Fit::kNotFound;
  EXPECT_THAT(find_fault(problem, plan)->message, HasSubstr("misstated"));
  --plan.spaces[0].chunks[0];
  EXPECT_THAT(find_fault(problem, plan)->message, HasSubstr("beyond the size planned"));
}

TEST(Solve, ItsProofsOfOptimalityAreTrue) {
  int above_lower_bound = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    const Problem problem = random_problem(seed, 3 + static_cast<int>(seed / 150), {.constraints = seed % 8 != 0});
    const SpacePlan space = solve(problem, kPatient).spaces[0];
    ASSERT_TRUE(space.optimal()) << "seed " << seed;
    std::vector<uint64_t> live(12);
    for (const Buffer& buffer : problem.buffers()) {
      for (int time = 0; time < 12; ++time) live[time] += bytes_live_at(buffer, time);
    }
    ASSERT_EQ(space.peak_time, std::ranges::max_element(live) - live.begin()) << "seed " << seed;
    ASSERT_GE(space.lower_bound, live[space.peak_time]);
    if (space.required == space.lower_bound) continue;
    ++above_lower_bound;
    std::vector<uint64_t> offsets;
    ASSERT_FALSE(can_fit(problem.buffers(), space.required - 1, offsets)) << "seed " << seed;
  }
  EXPECT_GT(above_lower_bound, 50);
}

TEST(Solve, PacksJigsawsThatTheHeuristicCannot) {
  int searched = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    const Problem problem = problem_of(jigsaw(seed, 12, 90), {"host", 90});
    const SpacePlan quick = solve(problem, kHeuristicOnly).spaces[0];
    EXPECT_NE(quick.fit, Fit::kImpossible);
    searched += quick.fit == Fit::kNotFound;
    ASSERT_EQ(solve(problem, kPatient).spaces[0].required, 90) << "seed " << seed;
  }
  EXPECT_GT(searched, 10);
}

TEST(Solve, ImprovesEveryPartOfEverySpace) {
  Problem problem;
  for (uint32_t space = 0; space < 3; ++space) {
    problem.add_space({std::to_string(space)});
    problem.add({.id = "weights", .lower = 0, .upper = 96, .size = 1000, .space = space});
    for (int64_t part = 0; part < 8; ++part) {
      for (const Buffer& buffer : jigsaw(part, 12, 60 + space)) {
        problem.add({.lower = buffer.lower + 12 * part,
                     .upper = buffer.upper + 12 * part,
                     .size = buffer.size,
                     .space = space});
      }
    }
  }
  const Plan plan = solve(problem, kPatient);
  for (uint32_t space = 0; space < 3; ++space) EXPECT_EQ(plan.spaces[space].required, 1060 + space);
  EXPECT_GT(split(problem)[0].parts.size(), 2);
}

TEST(Solve, EverySolverKeepsEveryConstraint) {
  for (unsigned seed = 0; seed < 120; ++seed) {
    const auto max_chunk = seed % 3 ? std::nullopt : std::optional<uint64_t>(13);
    const Problem problem = random_problem(seed, 25, {true, seed % 4 < 2, max_chunk});
    const Part part = split(problem)[0].parts.at(0);
    const auto check = [&](const Placement& placement) {
      std::vector<uint64_t> offsets;
      for (const Buffer& buffer : problem.buffers()) offsets.push_back(buffer.fixed_offset.value_or(0));
      for (size_t item = 0; item < placement.size(); ++item) offsets[part.items[item].buffer] = placement[item];
      EXPECT_EQ(find_fault(problem, offsets).value_or(Fault{}).message, "") << "seed " << seed;
      return part.height(placement);
    };
    Bytes height = check(best_fit_in_time(part));
    Attempts attempts(std::make_shared<SharedAttempts>(part), seed);
    for (int turn = 0; turn < 6; ++turn) {
      const auto result = attempts.next(height - 1, [](uint64_t) { return false; });
      if (result.placement) height = std::min(height, check(*result.placement));
    }
  }
}

TEST(Solve, SaysWhatEverySpaceNeedsWhenSomeAreTooSmall) {
  Problem problem;
  for (const uint64_t capacity : {10, 100, 11}) {
    const uint32_t space = problem.add_space({"", capacity});
    problem.add({"a", 0, 4, 5, 8, space});
    problem.add({"b", 2, 6, 6, 8, space});
  }
  const Plan plan = solve(problem, kPatient);
  EXPECT_FALSE(plan.fits());
  // The last is ruled out by the alignments, not by its lower bound.
  EXPECT_THAT((std::vector{plan.spaces[0].fit, plan.spaces[1].fit, plan.spaces[2].fit}),
              ElementsAre(Fit::kImpossible, Fit::kFits, Fit::kImpossible));
  for (const SpacePlan& space : plan.spaces) {
    EXPECT_EQ(space.required, 13);
    EXPECT_EQ(space.lower_bound, 11);
    EXPECT_EQ(space.peak_time, 2);
  }
}

TEST(Solve, FitsWindowsIntoEachOther) {
  const Problem problem = problem_of({{.lower = 0, .upper = 10, .size = 2, .gaps = {{0, 5, 0, 1}}},
                                      {.lower = 0, .upper = 10, .size = 2, .gaps = {{5, 10, 1, 2}}}});
  EXPECT_THAT(solve(problem, kPatient).offsets, ElementsAre(0, 1));
}

TEST(Solve, IsAsGoodAsItsHintsWithoutSearching) {
  std::vector<Buffer> buffers = jigsaw(1, 12, 90);
  ASSERT_GT(solve(problem_of(buffers), kHeuristicOnly).spaces[0].required, 90);
  const Plan earlier = solve(problem_of(buffers), kPatient);
  for (size_t index = 0; index < buffers.size(); ++index) buffers[index].hint = earlier.offsets[index];
  EXPECT_EQ(solve(problem_of(buffers), kHeuristicOnly).spaces[0].required, 90);
}

TEST(Solve, CutsASpaceIntoChunks) {
  const Problem problem = problem_of({{"a", 0, 1, 60}, {"b", 0, 1, 50}, {"c", 0, 1, 30}}, {.max_chunk = 100});
  const SpacePlan space = solve(problem, kPatient).spaces[0];
  EXPECT_THAT(space.chunks, ElementsAre(90, 50));
  EXPECT_EQ(space.required, 140);
  EXPECT_THROW(problem_of({{"a", 0, 1, 101}}, {.max_chunk = 100}), InputError);
}

TEST(Solve, TakesEmptyAndExtremeBuffers) {
  EXPECT_EQ(solve(problem_of({})).spaces[0].required, 0);
  EXPECT_EQ(solve(problem_of({{"no bytes", 0, 9, 0}, {"never live", 3, 3, 7}, {"c", 0, 9, 4}})).spaces[0].required, 7);
  const Buffer half{"", INT64_MIN, INT64_MAX, kMaxBytes / 2};
  EXPECT_EQ(solve(problem_of({half, half})).spaces[0].required, kMaxBytes);
  EXPECT_THROW(problem_of({half, half, {"one more", 0, 1, 1}}), InputError);
}

}  // namespace
}  // namespace tenure::plan
