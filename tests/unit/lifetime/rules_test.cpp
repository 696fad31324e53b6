#include <thread>

#include "lifetime/pressure.hpp"
#include "lifetime/reaper.hpp"
#include "lifetime/slots.hpp"
#include "support.hpp"

namespace tenure::lifetime {
namespace {

using namespace std::chrono_literals;
using Rules = InScope;

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

TEST_F(Rules, DestroysNewestFirstButHoldersBeforeTargets) {
  std::string order;
  const auto letter = [&](Handle owner, char name) { return watched({owner}, [&order, name] { order += name; }); };
  const Handle a = letter(top, 'a');
  const Handle b = letter(top, 'b');
  letter(create_scope(top, "inner"), 'c');
  const Handle d = letter(top, 'd');
  const Handle e = letter(top, 'e');
  retain(b, e);
  retain(d, a);
  EXPECT_EQ(close(top), TENURE_RELEASED);
  EXPECT_EQ(order, "dcbea");
}

TEST_F(Rules, AFailingDestructorStopsNoOther) {
  int ran = 0;
  watched({top, 10}, [&] { ++ran; });
  adopt({.owner = top, .bytes = 10, .name = "bad", .type = "session", .address = &ran}, [](void*, void*) { return 7; });
  watched({top, 10}, [] { throw 1; });
  const Failure failure = failure_of([&] { close(top); });
  EXPECT_EQ(failure.status, TENURE_DESTRUCTOR_FAILED);
  EXPECT_TRUE(has(failure.what(), "so did 1 more"));
  EXPECT_EQ(ran, 1);
  EXPECT_TRUE(gone(top));
}

TEST_F(Rules, ADestructorMayReenter) {
  const Handle other = buffer(top, 10);
  Handle self{};
  self = watched({top}, [&] {
    EXPECT_EQ(close(self), TENURE_ALREADY_CLOSED);
    EXPECT_EQ(STATUS(lease(self)), TENURE_CLOSED);
    EXPECT_EQ(STATUS(unload(top, 1s)), TENURE_IN_DESTRUCTOR);
    EXPECT_EQ(close(other), TENURE_RELEASED);
    buffer(top, 5);
  });
  EXPECT_EQ(close(self), TENURE_RELEASED);
  EXPECT_EQ(live(top), 5);
}

TEST_F(Rules, APointerIsAdoptedOncePerTypeAndStaysTheCallersAfterAFailure) {
  int freed = 0;
  const tenure_destructor count = [](void* pointer, void*) { return ++*static_cast<int*>(pointer), 0; };
  set_budget(top, Space::kHost, 100);
  ObjectSpec spec{.owner = top, .bytes = 101, .type = "model", .address = &freed};
  EXPECT_EQ(STATUS(adopt(spec, count)), TENURE_OVER_BUDGET);
  spec.bytes = 1;
  const Handle first = adopt(spec, count);
  EXPECT_EQ(STATUS(adopt(spec, count)), TENURE_ALREADY_ADOPTED);
  EXPECT_EQ(freed, 0);
  close(first);
  adopt(spec, count);
  spec.type = "vocabulary";
  adopt(spec, count);
  close(top);
  EXPECT_EQ(freed, 3);
}

TEST_F(Rules, AdoptingSettlesAReservationAndMayOverdraw) {
  set_budget(top, Space::kHost, 100);
  const Handle claim = reserve(top, Space::kHost, 80);
  EXPECT_EQ(STATUS(reserve(top, Space::kHost, 80)), TENURE_OVER_BUDGET);
  ObjectSpec spec{.owner = top, .bytes = 120, .type = "model", .address = this, .reservation = buffer(top, 0)};
  EXPECT_EQ(STATUS(adopt(spec, nullptr)), TENURE_WRONG_KIND);
  spec.reservation = claim;
  adopt(spec, nullptr);
  EXPECT_TRUE(gone(claim));
  EXPECT_EQ(live(top), 120);
  EXPECT_EQ(usage(top, Space::kHost).peak_bytes, 120);
  EXPECT_EQ(STATUS(buffer(top, 1)), TENURE_OVER_BUDGET);
}

TEST_F(Rules, AnExecutorRunsTheDestructor) {
  Handle posted{};
  int freed = 0;
  const Handle object = adopt(
      {.owner = top, .type = "texture", .address = &freed},
      [](void* pointer, void*) { return ++*static_cast<int*>(pointer), 0; }, &posted,
      [](tenure_handle handle, void* context) { *static_cast<Handle*>(context) = static_cast<Handle>(handle); });
  EXPECT_EQ(STATUS(run_destructor(object)), TENURE_INVALID_ARGUMENT);
  EXPECT_EQ(close(top), TENURE_HELD);
  EXPECT_TRUE(has(why(top).text, "waiting for its destructor"));
  EXPECT_EQ(freed, 0);
  run_destructor(posted);
  EXPECT_EQ(STATUS(run_destructor(posted)), TENURE_CLOSED);
  EXPECT_EQ(freed, 1);
  EXPECT_TRUE(gone(top));
}

TEST_F(Rules, UnloadExplainsOrWaits) {
  const Handle model = create_scope(top, "model");
  const Handle context = buffer(top, 1, "context");
  retain(context, buffer(model, 1000, "weights"));
  const Failure failure = failure_of([&] { unload(model, 1ms); });
  EXPECT_EQ(failure.status, TENURE_STILL_HELD);
  EXPECT_TRUE(has(failure.what(), "close buffer \"context\""));
  EXPECT_EQ(live(model), 1000);
  const std::jthread closer([&] { close(context); });
  unload(model, 60s);
  EXPECT_TRUE(gone(model));
}

TEST_F(Rules, WhyExpandsASharedHolderOnce) {
  const Handle weights = buffer(top, 1);
  Handle below = weights;
  for (int diamond = 0; diamond < 40; ++diamond) {
    const Handle above = buffer(top, 1, "joint\n\x1b");
    for (const Handle side : {buffer(top, 1), buffer(top, 1)}) {
      retain(side, below);
      retain(above, side);
    }
    below = above;
  }
  const Report report = why(weights);
  EXPECT_EQ(report.entries.size(), 1 + 4 * 40);
  EXPECT_TRUE(has(report.text, "its holders are above"));
  EXPECT_FALSE(has(report.text, "\x1b"));
}

TEST_F(Rules, ACycleIsRefusedWithItsPath) {
  const Handle a = buffer(top, 1, "a");
  const Handle b = buffer(top, 1, "b");
  const Handle c = buffer(top, 1, "c");
  retain(a, b);
  retain(b, c);
  EXPECT_TRUE(has(failure_of([&] { retain(c, a); }).what(), R"(buffer "c" -> buffer "a" -> buffer "b" -> buffer "c")"));
}

TEST_F(Rules, ARefusalIsAReport) {
  set_budget(top, Space::kHost, 1000);
  const Handle inner = create_scope(top, "inner");
  for (int count = 0; count < 3; ++count) buffer(top, 200, "cache");
  const Handle old = buffer(inner, 300, "old");
  retain(watched({top}, [] {}), old);
  close(old);
  std::vector<std::array<uint64_t, 4>> rows;
  for (const Entry& entry : failure_of([&] { buffer(inner, 101); }).report.entries) {
    if (entry.handle != process_scope()) rows.push_back({entry.role, entry.count, entry.bytes, entry.limit_bytes});
  }
  EXPECT_EQ(rows, (decltype(rows){{TENURE_ROLE_WANTED, 1, 101, kUnlimited},
                                  {TENURE_ROLE_LEVEL, 1, 300, kUnlimited},
                                  {TENURE_ROLE_REFUSED, 1, 900, 1000},
                                  {TENURE_ROLE_LARGEST, 3, 600, kUnlimited},
                                  {TENURE_ROLE_RECLAIMABLE, 1, 300, kUnlimited}}));
}

TEST_F(Rules, PressureCallbacksRunOncePerWindow) {
  struct Collector {
    Handle garbage;
    int runs = 0;
  } collector{buffer(top, 100)};
  const tenure_pressure_callback collect = [](void* context, tenure_space, uint64_t) {
    auto& self = *static_cast<Collector*>(context);
    ++self.runs;
    post_to_reaper([garbage = self.garbage] { close(garbage); });
  };
  set_budget(top, Space::kHost, 100);
  set_pressure_window(1h);
  add_pressure_callback(collect, &collector);
  collector.garbage = buffer(top, 100);
  EXPECT_EQ(STATUS(buffer(top, 100)), TENURE_OVER_BUDGET);
  EXPECT_EQ(collector.runs, 1);
  set_pressure_window(0s);
  buffer(top, 100);
  remove_pressure_callback(collect, &collector);
  EXPECT_EQ(STATUS(buffer(top, 100)), TENURE_OVER_BUDGET);
  EXPECT_EQ(collector.runs, 2);
}

TEST_F(Rules, ACleanerClosesOnlyWhatTheProcessOwns) {
  const Handle orphan = buffer(process_scope(), 1);
  const Handle owned = buffer(top, 1);
  const Handle view = lease(orphan).handle;
  for (const Handle handle : {orphan, owned, view}) abandon(handle);
  drain_reaper();
  EXPECT_TRUE(gone(orphan));
  EXPECT_FALSE(gone(owned));
}

TEST_F(Rules, AMovedResultTakesItsDerivedArraysAlong) {
  const Handle model = create_scope(top, "model");
  buffer(model, 4096, "weights");
  const auto serve = [&](Handle result, bool moves) {
    const Handle request = create_scope(top, "request");
    if (moves) move(result, request);
    allocate({.owner = result, .bytes = 64, .derived = true});
    close(request);
    close(result);
  };
  for (int request = 0; request < 100'000; ++request) serve(buffer(model, 256), true);
  EXPECT_EQ(live(model), 4096);
  EXPECT_EQ(usage(model, Space::kHost).live_count, 1);
  EXPECT_EQ(usage(top, Space::kHost).peak_bytes, 4096 + 256 + 64);

  serve(buffer(model, 256), false);
  EXPECT_EQ(live(model), 4096 + 64);
  const Handle first = buffer(model, 256);
  const Handle second = buffer(model, 256);
  seal(model, true);
  EXPECT_EQ(STATUS(serve(first, true)), TENURE_OK);
  EXPECT_EQ(STATUS(serve(second, false)), TENURE_SEALED);
}

struct Plain : Slot {
  [[maybe_unused]] static constexpr uint32_t kKind = 9;
  std::atomic<void*> in_use;
};

TEST(Slots, RetireRatherThanWrap) {
  SlotCache<Plain, 1> cache;
  Plain& slot = cache.peek();
  slot.generation = Slot::kRetired - 2;
  for (const bool reused : {true, false}) {
    cache.pop();
    cache.recycle(slot, slot.in_use);
    EXPECT_EQ(&cache.peek() == &slot, reused);
  }
}

}  // namespace
}  // namespace tenure::lifetime
