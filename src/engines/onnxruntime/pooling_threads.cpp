#include "engines/onnxruntime/pooling_threads.hpp"

#include <array>
#include <atomic>
#include <thread>

#include "base/modules.hpp"
#include "base/thread_start.hpp"
#include "base/units.hpp"
#include "hook/handlers.hpp"

namespace tenure::engines::onnxruntime {
namespace {

using namespace std::chrono_literals;

// A loop's leader usually asks first, while the workers are still waking up.
constexpr Duration kWaitForWorkers = 20ms;

// A leader's stack does not tell it from a thread that runs an operator alone. But its workers ask for the same size.
constinit std::array<std::atomic<size_t>, 61> sizes_in_loops{};

std::atomic<size_t>& place_of(size_t bytes) { return sizes_in_loops[bytes % sizes_in_loops.size()]; }

// RunAsync and the parallel execution mode run operators on the engine's threads too, inside a handler.
bool is_worker_in_loop(const void* engine) {
  const void* start = thread_start_function();
  return start && module_name_at(start) == module_name_at(engine) && !hook::has_handler_below(start);
}

}  // namespace

void note_request(const void* engine, size_t bytes) noexcept {
  if (!may_be_worker || place_of(bytes) == bytes) return;
  may_be_worker = is_worker_in_loop(engine);
  if (may_be_worker) place_of(bytes) = bytes;
}

bool is_in_parallel_loop(const void* engine, size_t bytes) noexcept {
  if (is_worker_in_loop(engine)) {
    place_of(bytes) = bytes;
    return true;
  }
  for (const auto end = Clock::now() + kWaitForWorkers; place_of(bytes) != bytes; std::this_thread::sleep_for(1ms)) {
    if (Clock::now() > end) return false;
  }
  return true;
}

}  // namespace tenure::engines::onnxruntime
