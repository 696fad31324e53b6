#include <gtest/gtest.h>

#include "runtimes/dotnet/places.hpp"

namespace tenure::runtimes::dotnet {
namespace {

class DotnetPlaces : public testing::Test {
 protected:
  // Innermost first. A library's frame has no line.
  StackId add(std::initializer_list<std::pair<const char*, uint32_t>> calls) {
    std::vector<Frame> frames;
    for (const auto& [function, line] : calls)
      frames.push_back({Language::kCSharp, function, line ? "App.cs" : "", line});
    return places.add(table, frames);
  }

  StackTable table;
  Places places;
};

TEST_F(DotnetPlaces, AStackWithAnInlinedFrameIsTheEarlierOne) {
  const StackId whole = add({{"Engine.Load", 0}, {"App.Helper", 5}, {"App.Load", 7}, {"App.Main", 15}});
  EXPECT_EQ(add({{"Engine.Load", 0}, {"App.Load", 7}, {"App.Main", 15}}), whole);
}

TEST_F(DotnetPlaces, AnotherCallOfTheSameLineIsNot) {
  const StackId first = add({{"Settings..ctor", 0}, {"App.Helper", 5}, {"App.Load", 7}, {"App.Main", 15}});
  EXPECT_NE(add({{"Engine.Load", 0}, {"App.Load", 7}, {"App.Main", 15}}), first);
}

TEST_F(DotnetPlaces, AnInitializerIsNeverInlined) {
  const StackId first = add({{"App..cctor", 5}, {"App.Load", 7}, {"App.Main", 15}});
  EXPECT_NE(add({{"App.Load", 7}, {"App.Main", 15}}), first);
}

}  // namespace
}  // namespace tenure::runtimes::dotnet
