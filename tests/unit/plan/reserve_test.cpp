#include <gmock/gmock.h>

#include <set>

#include "cuda_driver/control.h"
#include "tenure/plan.hpp"

namespace tenure {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kMiB = 1 << 20;

// A slot for each pair, with one buffer of that size. All are live together.
Plan plan_of(const std::vector<std::pair<tenure_space, uint64_t>>& buffers, uint64_t max_chunk = 0) {
  Plan plan;
  for (const auto& [space, bytes] : buffers) plan.add_buffer({"", bytes, 0, 1, plan.add_slot(space, 0, max_chunk)});
  plan.solve();
  return plan;
}

template <class Field>
std::vector<Field> each(const Plan& plan, Field tenure_plan_need::* field) {
  std::vector<Field> values;
  for (const tenure_plan_need& need : plan.needs()) values.push_back(need.*field);
  return values;
}

tenure_status try_reserve(const Plan& plan, const Owner& arena) {
  return tenure_plan_reserve(plan.get(), arena.handle(), 0);
}

// Layers of 40 MiB of weights, which hand 8 MiB from one to the next.
constexpr uint64_t kLayer = 40 * kMiB;
Plan model_plan(const std::vector<uint64_t>& layers_by_device) {
  Plan plan;
  std::vector<uint32_t> previous;
  for (uint32_t device = 0; device < layers_by_device.size(); ++device) {
    const uint32_t slot = plan.add_slot(TENURE_CUDA(device));
    previous = {plan.add_node({.name = "copy", .bytes = 8 * kMiB, .sources = previous, .slot = slot})};
    for (uint64_t layer = 0; layer < layers_by_device[device]; ++layer) {
      previous.push_back(
          plan.add_node({.bytes = kLayer, .flags = TENURE_NODE_INPUT | TENURE_NODE_OUTPUT, .slot = slot}));
      previous = {plan.add_node({.bytes = 8 * kMiB, .sources = previous, .slot = slot})};
    }
  }
  plan.solve();
  return plan;
}

TEST(Reserve, ReportsAllThreeDevicesWhenTwoAreTooSmallAndARefitSucceeds) {
  const std::vector<uint64_t> room = {100 * kMiB, 1024 * kMiB, 60 * kMiB};
  for (int device = 0; device < 3; ++device) test_cuda_set_memory(device, room[device]);
  const Scope scope("model");
  const Arena arena(scope);
  std::vector<uint64_t> layers = {4, 3, 5};
  const uint64_t allocations = test_cuda_allocations();
  const Plan even = model_plan(layers);
  EXPECT_EQ(test_cuda_allocations(), allocations) << "planning allocates nothing";

  EXPECT_EQ(try_reserve(even, arena), TENURE_OUT_OF_MEMORY);
  EXPECT_THAT(tenure_last_error(), AllOf(testing::ContainsRegex("cuda:0 +176.0 MiB .* refused"),
                                         testing::ContainsRegex("cuda:1 +136.0 MiB .* fits"),
                                         testing::ContainsRegex("cuda:2 +216.0 MiB .* refused")));
  EXPECT_THAT(each(even, &tenure_plan_need::required_bytes), ElementsAre(176 * kMiB, 136 * kMiB, 216 * kMiB));
  EXPECT_THAT(each(even, &tenure_plan_need::status),
              ElementsAre(TENURE_OUT_OF_MEMORY, TENURE_OK, TENURE_OUT_OF_MEMORY));
  for (int device = 0; device < 3; ++device) {
    EXPECT_EQ(scope.usage(TENURE_CUDA(device)).live_bytes, 0);
    EXPECT_EQ(test_cuda_used_bytes(device), 0);
  }

  for (const tenure_plan_need& need : even.needs()) {
    if (need.status == TENURE_OK) continue;
    const uint64_t moved = (need.required_bytes - room[need.first_slot] + kLayer - 1) / kLayer;
    layers[need.first_slot] -= moved;
    layers[1] += moved;
  }
  Plan refitted = model_plan(layers);
  refitted.reserve(arena);
  EXPECT_THAT(layers, ElementsAre(2, 9, 1));
  for (const tenure_plan_need& need : refitted.needs()) {
    EXPECT_EQ(scope.usage(need.space).live_bytes, need.required_bytes);
    EXPECT_GE(test_cuda_used_bytes(static_cast<int>(need.first_slot)), need.required_bytes);
  }
  EXPECT_EQ(test_cuda_violations(), 0);
}

TEST(Reserve, SlotsOfOneTypeAreCountedOnceAlsoAfterAFailure) {
  const Scope scope("model");
  const Arena arena(scope);
  scope.set_budget(2000);
  Plan plan = plan_of({{TENURE_HOST, 1024}, {TENURE_HOST, 2048}});
  EXPECT_THROW(plan.reserve(arena), OutOfMemory);
  EXPECT_THAT(each(plan, &tenure_plan_need::required_bytes), ElementsAre(3072, 0));
  EXPECT_THAT(each(plan, &tenure_plan_need::refused_bytes), ElementsAre(3072, 0));
  EXPECT_THAT(each(plan, &tenure_plan_need::status), ElementsAre(TENURE_OVER_BUDGET, TENURE_OVER_BUDGET));
  EXPECT_THAT(each(plan, &tenure_plan_need::first_slot), ElementsAre(0, 0));
  EXPECT_EQ(plan.place(0).buffer, 0);

  scope.set_budget(3072);
  plan.reserve(arena);
  EXPECT_EQ(plan.place(0).buffer, plan.place(1).buffer);
  EXPECT_EQ(scope.usage().live_bytes, 3072);
}

TEST(Reserve, AFailureLeavesTheEarlierReservationUsable) {
  const Scope scope("model");
  const Arena arena(scope);
  Plan small = plan_of({{TENURE_HOST, 1024}});
  small.reserve(arena);
  const Object chunk = Object::borrow(small.place(0).buffer);
  chunk.lease().get<char>()[1023] = 'x';

  const Plan large = plan_of({{TENURE_CUDA(9), 64}, {TENURE_HOST, 4096}});
  EXPECT_EQ(try_reserve(large, arena), TENURE_UNAVAILABLE);
  EXPECT_THAT(each(large, &tenure_plan_need::status), ElementsAre(TENURE_UNAVAILABLE, TENURE_OK));
  EXPECT_EQ(scope.usage().live_bytes, 1024);
  EXPECT_EQ(chunk.lease().get<char>()[1023], 'x');
}

TEST(Reserve, ReusesWhatIsLargeEnoughAndReplacesTheRest) {
  const Scope scope("model");
  Arena arena(scope);
  Plan first = plan_of({{TENURE_HOST, 4096}, {TENURE_HOST, 1024}}, 4096);
  first.reserve(arena);
  EXPECT_EQ(first.needs()[0].chunk_count, 2);
  Lease in_use = Object::borrow(first.place(1).buffer).lease();

  Plan second = plan_of({{TENURE_HOST, 3072}, {TENURE_HOST, 2048}}, 4096);
  second.reserve(arena);
  EXPECT_EQ(second.place(0).buffer, first.place(0).buffer);
  EXPECT_EQ(second.needs()[0].reused_bytes, 3072);
  EXPECT_EQ(scope.usage().live_bytes, 4096 + 2048 + 1024);
  in_use.release();
  EXPECT_EQ(scope.usage().live_bytes, 4096 + 2048);

  arena.close();
  EXPECT_EQ(scope.usage().live_count, 0);
  EXPECT_EQ(try_reserve(second, arena), TENURE_CLOSED);
}

TEST(Reserve, TriesEveryChunkOfASlotsOwnAllocator) {
  struct Engine {
    std::set<uint64_t> asked;
    int live = 0;
  } engine;
  Plan plan;
  plan.add_slot({.max_chunk_bytes = 1024,
                 .allocate = [](uint64_t bytes, void* context) -> void* {
                   auto* self = static_cast<Engine*>(context);
                   self->asked.insert(bytes);
                   self->live += bytes < 1000;
                   return bytes < 1000 ? self : nullptr;
                 },
                 .destroy =
                     [](void* /*pointer*/, void* context) {
                       --static_cast<Engine*>(context)->live;
                       return 0;
                     },
                 .context = &engine});
  for (const uint64_t bytes : {1024, 768, 640}) plan.add_buffer({"", bytes, 0, 1});
  plan.solve();
  const Arena arena(Scope::process());
  EXPECT_EQ(try_reserve(plan, arena), TENURE_OUT_OF_MEMORY);
  EXPECT_THAT(engine.asked, ElementsAre(640, 768, 1024));
  EXPECT_EQ(engine.live, 0);
  EXPECT_EQ(plan.needs()[0].refused_bytes, 1024);
}

TEST(Plan, PlacesAGraphWithItsAlignments) {
  Plan plan;
  plan.add_slot(TENURE_HOST, 100);
  const uint32_t input = plan.add_node({.bytes = 4096, .flags = TENURE_NODE_INPUT, .alignment = kMiB});
  const uint32_t scaled = plan.add_node({.bytes = 4096, .sources = {input}, .in_place = 1});
  const uint32_t half = plan.add_node({.bytes = 2048, .view_of = scaled, .view_offset = 2048});
  plan.add_node({.bytes = 64, .sources = {half}, .flags = TENURE_NODE_OUTPUT});
  EXPECT_FALSE(plan.solve());
  EXPECT_EQ(plan.needs()[0].fit, TENURE_PROVEN_NOT_TO_FIT);
  EXPECT_EQ(plan.needs()[0].required_bytes, 4096 + 64);
  EXPECT_EQ(plan.place(half).offset, plan.place(input).offset + 2048);
  const Arena arena(Scope::process());
  plan.reserve(arena);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(Object::borrow(plan.place(input).buffer).lease().get()) % kMiB, 0);
}

TEST(Plan, RefusesMisuseAndStaysUsable) {
  Plan plan = plan_of({{TENURE_HOST, 64}});
  const auto refused = [](const char* text) { return testing::ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([&] { plan.add_buffer({"b", 8, 2, 1}); }, refused("'b' has a reversed range"));
  EXPECT_THAT([&] { plan.add_buffer({"b", 8, 0, 1, 7}); }, refused("no slot 7"));
  EXPECT_THAT([&] { plan.add_buffer({"b", 8, 0, 1, 0, 48}); }, refused("power of two"));
  EXPECT_THAT([&] { plan.add_buffer({"b", UINT64_MAX, 0, 1}); }, refused("overflows"));
  EXPECT_THAT([&] { plan.add_node({"n", 8}); }, refused("not both"));
  EXPECT_THAT([&] { plan.add_slot(TENURE_HOST, 5); }, refused("other limits"));
  EXPECT_THAT([&] { plan.place(1); }, refused("no buffer or node 1"));
  EXPECT_EQ(try_reserve(plan, Scope::process().allocate(8)), TENURE_WRONG_KIND);
  EXPECT_EQ(tenure_plan_solve(nullptr, nullptr), TENURE_INVALID_ARGUMENT);
  EXPECT_EQ(plan.needs()[0].required_bytes, 64);
  plan.add_buffer({"b", 8, 0, 1});
  EXPECT_THAT([&] { plan.needs(); }, refused("not solved"));
}

}  // namespace
}  // namespace tenure
