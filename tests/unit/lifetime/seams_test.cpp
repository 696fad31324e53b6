// What higher layers build on.
#include <set>

#include "base/text.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/scope_paths.hpp"
#include "lifetime/source.hpp"
#include "support.hpp"

namespace tenure::lifetime {
namespace {

using Seams = InScope;

// Has room only once it has been trimmed.
struct Hoarder final : Allocator {
  void* allocate(uint64_t bytes, uint64_t, uint32_t) override { return trimmed && bytes <= 100 ? this : nullptr; }
  void deallocate(void*, uint64_t bytes) noexcept override { returned += bytes; }
  void trim() noexcept override { trimmed = true; }
  bool trimmed = false;
  uint64_t returned = 0;
};

TEST_F(Seams, AnAllocatorIsTrimmedBeforeARefusal) {
  const Space device = cuda_space(3);
  EXPECT_EQ(STATUS(allocate({top, 100, device})), TENURE_UNAVAILABLE);
  static Hoarder hoarder;
  set_allocator(device, hoarder);
  const Handle block = allocate({top, 100, device});
  const Failure failure = failure_of([&] { allocate({top, 101, device}); });
  EXPECT_EQ(failure.status, TENURE_OUT_OF_MEMORY);
  EXPECT_TRUE(failure.report.text.starts_with("out of cuda:3 memory")) << failure.what();
  EXPECT_EQ(live(top, device), 100);
  EXPECT_EQ(usage(top, device).peak_bytes, 100);
  EXPECT_EQ(live(top), 0);
  close(block);
  EXPECT_EQ(hoarder.returned, 100);
}

TEST_F(Seams, APayloadCanRefuseALeaseOrKeepItForAStream) {
  struct Streamed : Payload {
    void begin_lease(const LeaseRequest& request, Lease& lease) override {
      if (request.variant) fail(TENURE_BUSY, "busy");
      lease.bytes = 42;
    }
    bool end_lease(const LeaseRequest& request, Handle) noexcept override { return request.stream == Stream::kNone; }
  };
  auto payload = std::make_unique<Streamed>();
  payload->watches_leases = true;
  const Handle object = create({top}, std::move(payload));
  EXPECT_EQ(STATUS(lease(object, {.variant = 1})), TENURE_BUSY);
  release(lease(object).handle);
  const Lease queued = lease(object, {.stream = static_cast<Stream>(1)});
  EXPECT_EQ(queued.bytes, 42);
  EXPECT_EQ(release(queued.handle), TENURE_OK);
  EXPECT_EQ(release(queued.handle), TENURE_ALREADY_CLOSED);
  EXPECT_EQ(close(object), TENURE_HELD);
  EXPECT_NE(why(object).text.find("wait for a stream lease"), std::string::npos);
  finish_lease(queued.handle);
  EXPECT_TRUE(gone(object));
}

TEST_F(Seams, AViewKeepsItsBaseForGood) {
  const Handle base = buffer(top, 10);
  const Handle view = watched({.owner = top, .base = base}, [] {});
  EXPECT_EQ(STATUS(unretain(view, base)), TENURE_INVALID_ARGUMENT);
  EXPECT_EQ(close(base), TENURE_HELD);
  EXPECT_EQ(close_members(top), TENURE_RELEASED);
  EXPECT_EQ(state_of(top), TENURE_STATE_OPEN);
}

TEST_F(Seams, AMeterChargesInBulk) {
  set_budget(top, Space::kHost, 100);
  const Handle meter = create({top}, std::make_unique<Payload>());
  charge_more(meter, 100);
  EXPECT_EQ(STATUS(charge_more(meter, 1)), TENURE_OVER_BUDGET);
  charge_less(meter, 30);
  EXPECT_EQ(STATUS(charge_less(meter, 71)), TENURE_INVALID_ARGUMENT);
  EXPECT_EQ(live(top), 70);
}

TEST_F(Seams, ASnapshotHasScopesObjectsAndChains) {
  const Handle weights = buffer(create_scope(top, "model"), 1000, "weights");
  const Handle context = buffer(top, 10, "context");
  retain(context, weights);
  close(weights);
  record::Snapshot earlier;
  snapshot_source().contribute(earlier);
  const Handle held = lease(context).handle;
  buffer(top, 5);
  record::Snapshot snapshot;
  snapshot_source().contribute(snapshot);
  release(held);

  std::set<std::string> rows;
  for (const auto& [key, reading] : snapshot.rows) {
    if (!key.scope.starts_with("top")) continue;
    rows.insert(strf("{} {}: {} {} {}", key.scope, key.type, reading.count, reading.bytes, reading.young_bytes));
  }
  EXPECT_EQ(rows, (std::set<std::string>{"top : 3 1015 5", "top/model : 1 1000 0", "top buffer: 2 15 5",
                                         "top scope: 1 0 0", "top/model buffer: 1 1000 0"}));
  const record::Incident& incident = snapshot.incidents.at(0);
  EXPECT_EQ(incident.kind + " " + incident.name, "held-after-close weights");
  ASSERT_EQ(incident.parties.size(), 2);
  EXPECT_EQ(incident.parties[0].name, "context");
  EXPECT_EQ(incident.parties[1].parent, 1);
}

TEST(ScopePaths, StayFewWhateverTheNames) {
  ScopePaths paths;
  const auto under_process = [&](const std::string& name) {
    return paths.text(paths.child(ScopePaths::kProcess, name));
  };
  for (int request = 0; request < 10; ++request) under_process(strf("request-{}", request));
  EXPECT_EQ(under_process("request-0"), "request-0");
  EXPECT_EQ(under_process("request-9f3a"), "request-*");
  EXPECT_EQ(under_process("gpt2"), "gpt2");
  EXPECT_EQ(under_process("a/b").find('/'), std::string::npos);
  ScopePaths::Id highest = 0;
  for (uint64_t seed = 1; seed < 5000; ++seed) {
    ScopePaths::Id path = ScopePaths::kProcess;
    for (uint64_t bits = mix(0, seed); bits; bits >>= 4) path = paths.child(path, std::string(1 + bits % 50, 'x'));
    highest = std::max(highest, path);
  }
  EXPECT_LT(highest, 800);
}

}  // namespace
}  // namespace tenure::lifetime
