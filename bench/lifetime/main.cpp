// The C++ wrapper over libtenure.so, with creation sites, beside what a C++ programmer would use instead.
#include <benchmark/benchmark.h>

#include <sched.h>

#include <cstdlib>
#include <memory>
#include <tenure/tenure.hpp>
#include <thread>

namespace {

// Until a program has started a thread, shared_ptr counts without atomic instructions.
const bool threaded = (std::thread([] {}).join(), true);

const tenure::Scope& server() {
  static const tenure::Scope scope("server");
  scope.set_budget(uint64_t{1} << 30);
  return scope;
}

const cpu_set_t allowed_cores = [] {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}();

// Left alone, the threads of a short run may take turns on one core, and never meet.
void take_own_core(const benchmark::State& state) {
  cpu_set_t own;
  CPU_ZERO(&own);
  for (int core = 0, seen = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed_cores) && seen++ == state.thread_index()) CPU_SET(core, &own);
  }
  sched_setaffinity(0, sizeof own, &own);
}

std::shared_ptr<void> shared_block(size_t bytes) { return {std::aligned_alloc(64, bytes), std::free}; }

void shared_allocate(benchmark::State& state) {
  const auto bytes = static_cast<size_t>(state.range(0));
  take_own_core(state);
  while (state.KeepRunning()) benchmark::DoNotOptimize(shared_block(bytes));
}

void allocate_in(const tenure::Scope& scope, benchmark::State& state) {
  const auto bytes = static_cast<uint64_t>(state.range(0));
  take_own_core(state);
  while (state.KeepRunning()) benchmark::DoNotOptimize(scope.allocate(bytes).handle());
}

void scoped_allocate(benchmark::State& state) { allocate_in(tenure::Scope("worker"), state); }

void nested_allocate(benchmark::State& state) { allocate_in(tenure::Scope(server(), "worker"), state); }

// Shows what sharing a lock would cost.
void one_scope_allocate(benchmark::State& state) { allocate_in(server(), state); }

void shared_copy(benchmark::State& state) {
  const std::shared_ptr<void> block = shared_block(4096);
  take_own_core(state);
  while (state.KeepRunning()) benchmark::DoNotOptimize(std::shared_ptr<void>(block));
}

void lease(benchmark::State& state) {
  const tenure::Scope scope(server(), "worker");
  const tenure::Object buffer = scope.allocate(4096);
  take_own_core(state);
  while (state.KeepRunning()) benchmark::DoNotOptimize(buffer.lease().get());
}

// Times one close of everything that `extend(top, newest)` has linked up, for each link.
template <class Link, class Extend>
void close_all(benchmark::State& state, Extend extend) {
  tenure::Scope top("top");
  Link newest;
  for (benchmark::IterationCount link = 0; link < state.max_iterations; ++link) {
    newest = extend(top, newest);
    newest.detach();
  }
  while (state.KeepRunningBatch(state.max_iterations)) top.close();
}

void close_chain(benchmark::State& state) {
  close_all<tenure::Object>(state, [](const tenure::Scope& top, const tenure::Object& newest) {
    tenure::Object next = top.reserve(1);
    if (newest.handle()) newest.retain(next);
    return next;
  });
}

void close_tree(benchmark::State& state) {
  close_all<tenure::Scope>(state, [](const tenure::Scope& top, const tenure::Scope& newest) {
    tenure::Scope next(newest.handle() ? newest : top, "level");
    next.reserve(1).detach();
    return next;
  });
}

BENCHMARK(close_chain)->Iterations(100'000)->Repetitions(3);
BENCHMARK(close_chain)->Iterations(1'000'000)->Repetitions(3);
BENCHMARK(close_tree)->Iterations(1000)->Repetitions(3);
BENCHMARK(close_tree)->Iterations(10'000)->Repetitions(3);
BENCHMARK(shared_allocate)->Arg(64)->Arg(4096)->Arg(65536)->Threads(1);
BENCHMARK(scoped_allocate)->Arg(64)->Arg(4096)->Arg(65536)->Threads(1);
BENCHMARK(nested_allocate)->Arg(4096)->Threads(1)->Threads(2);
BENCHMARK(one_scope_allocate)->Arg(4096)->Threads(1)->Threads(2);
BENCHMARK(shared_copy)->Threads(1);
BENCHMARK(lease)->Threads(1)->Threads(2);

}  // namespace
