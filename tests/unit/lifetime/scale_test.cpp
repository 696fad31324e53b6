// Recursion would overflow the small stack, and quadratic time would pass the suite's time limit.
#include <pthread.h>

#include "support.hpp"

namespace tenure::lifetime {
namespace {

using Scale = InScope;

void on_a_small_stack(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 * kKiB);
  pthread_t thread{};
  const auto run = [](void* call) -> void* { return (*static_cast<std::function<void()>*>(call))(), nullptr; };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_F(Scale, AChainOfAMillionHolds) {
  on_a_small_stack([&] {
    const Handle chain = create_scope(top, "chain");
    const Handle first = reserve(chain, Space::kHost, 1);
    Handle last = first;
    for (int link = 1; link < 1'000'000; ++link) {
      const Handle next = reserve(chain, Space::kHost, 1);
      retain(next, last);
      last = next;
    }
    const Handle holder = buffer(top, 0, "the holder");
    retain(holder, last);
    EXPECT_EQ(close(chain), TENURE_HELD);
    EXPECT_TRUE(why(first).text.ends_with("To free it:\n  close buffer \"the holder\""));
    EXPECT_EQ(live(top), 1'000'000);
    close(holder);
    EXPECT_TRUE(gone(chain));
  });
}

TEST_F(Scale, ATreeTenThousandDeep) {
  on_a_small_stack([&] {
    const Handle tree = create_scope(top, "level");
    std::vector<Handle> levels{tree};
    for (int level = 1; level < 10'000; ++level) {
      levels.push_back(create_scope(levels.back(), "level"));
      // Few are charged, since a charge walks all the levels above it.
      buffer(levels.back(), level % 100 == 0 ? 1 : 0);
    }
    const Handle deepest = lease(buffer(levels.back(), 7)).handle;
    EXPECT_EQ(live(top), 106);
    EXPECT_EQ(close(tree), TENURE_HELD);
    EXPECT_EQ(why(tree).entries.size(), 3);
    EXPECT_EQ(live(top), 7);
    release(deepest);
    EXPECT_TRUE(gone(tree));
  });
}

TEST_F(Scale, DestructorsThatEachCloseTheNext) {
  on_a_small_stack([&] {
    Handle last = buffer(top, 1);
    for (int link = 0; link < 100'000; ++link) last = watched({top, 1}, [last] { close(last); });
    EXPECT_EQ(close(last), TENURE_RELEASED);
    EXPECT_EQ(live(top), 0);
  });
}

}  // namespace
}  // namespace tenure::lifetime
