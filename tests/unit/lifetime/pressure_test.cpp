// With no window set, which cannot be undone in a process.
#include "lifetime/pressure.hpp"

#include "support.hpp"

namespace tenure::lifetime {
namespace {

struct DefaultWindow : InScope {
  DefaultWindow() {
    set_budget(top, Space::kHost, 100);
    add_pressure_callback(collect, this);
  }
  ~DefaultWindow() override { remove_pressure_callback(collect, this); }

  static void collect(void* context, tenure_space, uint64_t) {
    auto& self = *static_cast<DefaultWindow*>(context);
    ++self.collections;
    close_members(self.garbage);
  }

  const Handle garbage = create_scope(top, "garbage");
  int collections = 0;
};

TEST_F(DefaultWindow, OnlyACollectionThatDidNotHelpIsFollowedByARest) {
  for (int round = 0; round < 10; ++round) EXPECT_EQ(STATUS(buffer(garbage, 60)), TENURE_OK);
  EXPECT_EQ(collections, 9);

  buffer(top, 30);
  for (int round = 0; round < 10; ++round) EXPECT_EQ(STATUS(buffer(top, 80)), TENURE_OVER_BUDGET);
  EXPECT_EQ(collections, 10);

  for (int round = 0; round < 3; ++round) EXPECT_EQ(STATUS(buffer(garbage, 60)), TENURE_OK) << "there was room then";
  EXPECT_EQ(collections, 12);
}

}  // namespace
}  // namespace tenure::lifetime
