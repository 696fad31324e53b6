// The C++ wrapper over libtenure.so, with creation sites, beside what a C++ programmer would use instead.
#include <benchmark/benchmark.h>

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

std::shared_ptr<void> shared_block(size_t bytes) { return {std::aligned_alloc(64, bytes), std::free}; }

void shared_allocate(benchmark::State& state) {
  const auto bytes = static_cast<size_t>(state.range(0));
  while (state.KeepRunning()) benchmark::DoNotOptimize(shared_block(bytes));
}

void allocate_in(const tenure::Scope& scope, benchmark::State& state) {
  const auto bytes = static_cast<uint64_t>(state.range(0));
  while (state.KeepRunning()) benchmark::DoNotOptimize(scope.allocate(bytes).handle());
}

void scoped_allocate(benchmark::State& state) { allocate_in(tenure::Scope("worker"), state); }

void nested_allocate(benchmark::State& state) { allocate_in(tenure::Scope(server(), "worker"), state); }

// Shows what sharing a lock would cost.
void one_scope_allocate(benchmark::State& state) { allocate_in(server(), state); }

void shared_copy(benchmark::State& state) {
  const std::shared_ptr<void> block = shared_block(4096);
  while (state.KeepRunning()) benchmark::DoNotOptimize(std::shared_ptr<void>(block));
}

void lease(benchmark::State& state) {
  const tenure::Scope scope(server(), "worker");
  const tenure::Object buffer = scope.allocate(4096);
  while (state.KeepRunning()) benchmark::DoNotOptimize(buffer.lease().get());
}

BENCHMARK(shared_allocate)->Arg(64)->Arg(4096)->Arg(65536)->Threads(1);
BENCHMARK(scoped_allocate)->Arg(64)->Arg(4096)->Arg(65536)->Threads(1);
BENCHMARK(nested_allocate)->Arg(4096)->Threads(1)->Threads(2);
BENCHMARK(one_scope_allocate)->Arg(4096)->Threads(1)->Threads(2);
BENCHMARK(shared_copy)->Threads(1);
BENCHMARK(lease)->Threads(1)->Threads(2);

}  // namespace
