#pragma once

#include <gtest/gtest.h>

#include "base/fork.hpp"
#include "heap/heap.hpp"
#include "lifetime/immortal.hpp"
#include "lifetime/source.hpp"
#include "pool/pools.hpp"

namespace tenure::heap {

inline constexpr const char* kType = "test blocks";

// As the library starts up.
inline void start_once() {
  [[maybe_unused]] static const bool started = [] {
    auto& made = lifetime::immortal<record::Recorder>();
    buffer::use_pools();
    made.add(lifetime::snapshot_source());
    start(made);
    hold_across_fork(
        ForkRank::kSources, [] { recorder().before_fork(); }, [](bool in_child) { recorder().after_fork(in_child); });
    return true;
  }();
}

inline Handle scope_in(Handle owner) { return lifetime::create_scope(owner, "scope"); }
inline uint64_t live(Handle scope) { return lifetime::usage(scope, Space::kHost).live_bytes; }
inline uint64_t peak(Handle scope) { return lifetime::usage(scope, Space::kHost).peak_bytes; }
inline void limit(Handle scope, uint64_t bytes) { lifetime::set_budget(scope, Space::kHost, bytes); }

inline void* take(Heap& heap, uint64_t bytes) { return heap.allocate(Space::kHost, bytes); }
inline void give(void* block) { EXPECT_TRUE(Heap::free(block)); }

inline bool fits(Heap& heap, uint64_t bytes) {
  try {
    give(take(heap, bytes));
    return true;
  } catch (const lifetime::Failure& failure) {
    EXPECT_EQ(failure.status, TENURE_OVER_BUDGET);
    return false;
  }
}

// What a block is charged, which is more under a memory tool.
inline uint64_t cost(uint64_t bytes) { return pool::host_arenas().main().rounded(bytes); }

class HeapTest : public testing::Test {
 protected:
  static void SetUpTestSuite() { start_once(); }
  void TearDown() override { EXPECT_NE(lifetime::close(top_), TENURE_HELD); }

  const Handle top_ = scope_in(lifetime::process_scope());
  const Handle scope_ = scope_in(top_);
  Heap& heap_ = Heap::of(kType, scope_);
};

}  // namespace tenure::heap
