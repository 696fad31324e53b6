#include "report/trend.hpp"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace tenure::report
