#include "plan/graph.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "plan/solve.hpp"

namespace tenure::plan {
namespace {

// The buffers as "name[lower,upper)".
std::string lifetimes(const std::vector<Node>& nodes) {
  Problem problem;
  problem.add_space({"host"});
  problem.add_space({"device"});
  add_graph(problem, nodes);
  std::string text;
  for (const Buffer& b : problem.buffers()) {
    text += b.id + "[" + std::to_string(b.lower) + "," + std::to_string(b.upper) + ")";
  }
  return text;
}

const Node kFirst{.name = "a", .size = 64};
const Node kInPlace{.name = "b", .size = 64, .sources = {0}, .may_overwrite = {0}};

TEST(Graph, InputsLiveFromTheStartAndOutputsToTheEnd) {
  EXPECT_EQ(lifetimes({kFirst,
                       {.name = "out", .size = 8, .sources = {0}, .output = true},
                       {.name = "in", .size = 8, .input = true},
                       {.name = "d", .size = 8, .sources = {2}}}),
            "a[0,2)out[1,5)in[0,4)d[3,4)");
}

TEST(Graph, AViewKeepsItsBaseAliveAndPointsIntoIt) {
  const std::vector<Node> nodes = {kFirst,
                                   {.size = 32, .view_of = 0, .view_offset = 16},
                                   {.size = 8, .view_of = 1, .view_offset = 4},
                                   {.name = "d", .size = 8, .sources = {2}}};
  EXPECT_EQ(lifetimes(nodes), "a[0,4)d[3,4)");
  Problem problem;
  problem.add_space({"host"});
  problem.add({"earlier", 0, 1, 1});
  const Location location = add_graph(problem, nodes)[2];
  EXPECT_EQ(location.buffer, 1);
  EXPECT_EQ(location.offset, 20);
}

TEST(Graph, ComputesInPlaceOnlyWhereThatIsSafe) {
  EXPECT_EQ(lifetimes({kFirst, kInPlace}), "a[0,2)");
  EXPECT_EQ(lifetimes({kFirst, kInPlace, {.name = "c", .size = 1, .sources = {0}}}), "a[0,3)b[1,2)c[2,3)");
  EXPECT_EQ(lifetimes({{.name = "a", .size = 64, .output = true}, kInPlace}), "a[0,3)b[1,2)");
  EXPECT_EQ(lifetimes({{.name = "a", .size = 32}, kInPlace}), "a[0,2)b[1,2)");
  EXPECT_EQ(lifetimes({{.name = "a", .size = 64, .space = 1}, kInPlace}), "a[0,2)b[1,2)");
  EXPECT_EQ(lifetimes({kFirst, {"b", 64, 64, 0, {0}, {0}}}), "a[0,2)b[1,2)");
  EXPECT_EQ(lifetimes({kFirst, {.size = 8, .view_of = 0}, {"c", 64, 1, 0, {0, 1}, {0}}}), "a[0,3)c[2,3)");
  EXPECT_EQ(lifetimes({kFirst, {.size = 8, .view_of = 0, .view_offset = 8}, {"c", 8, 1, 0, {1}, {1}}}), "a[0,3)c[2,3)");
}

TEST(Graph, ASmallerResultInPlaceFreesTheRest) {
  Problem problem;
  problem.add_space({"host"});
  add_graph(problem, std::vector<Node>{kFirst, {"b", 16, 1, 0, {0}, {0}}, {"c", 48, 1, 0, {1}}});
  EXPECT_EQ(solve(problem).spaces[0].required, 64);
}

TEST(Graph, RefusesWhatIsNotAGraph) {
  EXPECT_THROW(lifetimes({kInPlace}), InputError);
  EXPECT_THROW(lifetimes({{.view_of = 0}}), InputError);
  EXPECT_THROW(lifetimes({kFirst, {.size = 8, .view_of = 0, .view_offset = 57}}), InputError);
  EXPECT_THROW(lifetimes({kFirst, {.may_overwrite = {0}}}), InputError);
}

}  // namespace
}  // namespace tenure::plan
