#include "report/series/trend.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace tenure::report {
namespace {

TEST(Trend, AShortStaircaseRisesWhicheverStepTookTwoSamples) {
  for (int slow = 1; slow < 6; ++slow) {
    std::vector<Point> points;
    double busy = 0;
    for (int step = 0; step < 6; ++step) {
      const double level = step;
      points.push_back({busy += 0.1, 0.45 * level, level});
      if (step == slow) points.push_back({busy += 0.116, 0.45 * level + 0.116, level});
      busy += 0.002;
    }
    EXPECT_TRUE(judge_growth(points, 6, 1).rising) << slow;
  }
}

TEST(Trend, OneBurstIsNoGrowthWhereverItFalls) {
  for (int start = 5; start < 36; ++start) {
    std::vector<Point> points;
    for (int at = 0; at < 40; ++at) {
      const double level = 4 * std::min(at, 2) + 10 * std::clamp(at - start, 0, 3);
      points.push_back({0.1 * at, 0.1 * at, level});
    }
    EXPECT_FALSE(judge_growth(points, points.back().value, 24).rising) << start;
  }
}

}  // namespace
}  // namespace tenure::report
