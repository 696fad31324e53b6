// One measurement of one allocator, as JSON.
// Usage: bench-pool ALLOCATOR (timed TRACE | touched TRACE | small PATTERN | large PATTERN)
#include <cstdio>

#include "base/files.hpp"
#include "pool/subject.hpp"
#include "pool/trace.hpp"

namespace tenure::bench {
namespace {

double process_figure(const char* key) {
  return static_cast<double>(keyed_number(read_file("/proc/self/status", 8192).value(), key).value());
}

// After one pass to warm up, repeats `pass` for about `seconds`. Returns the fastest pass's time, in nanoseconds.
double fastest_pass(double seconds, const std::function<void()>& pass) {
  pass();
  std::vector<double> times;
  for (const auto first = Clock::now(); to_seconds(Clock::now() - first) < seconds || times.empty();) {
    const auto start = Clock::now();
    pass();
    times.push_back(to_seconds(Clock::now() - start));
  }
  return std::ranges::min(times) * 1e9;
}

void replay(const Subject& subject, const Trace& trace, std::vector<char*>& blocks, bool touch) {
  for (const Trace::Step& step : trace.steps) {
    if (step.frees) {
      subject.free(blocks[step.slot]);
      continue;
    }
    volatile char* block = blocks[step.slot] = subject.allocate(step.bytes);
    for (uint64_t offset = 0; touch && offset < step.bytes; offset += 4096) block[offset] = 1;
  }
}

void measure_trace(const Subject& subject, const Trace& trace, bool touch) {
  std::vector<char*> blocks(trace.slots);
  subject.trim();
  std::ofstream("/proc/self/clear_refs") << "5";  // forgets the peak so far
  const double before = process_figure("VmRSS:");
  const double pass = fastest_pass(touch ? 0.3 : 0.05, [&] { replay(subject, trace, blocks, touch); });
  const double peak = process_figure("VmHWM:") - before;
  subject.trim();
  std::printf("{\"ns\": %f, \"peak\": %f, \"left\": %f}\n", pass / static_cast<double>(trace.pairs()),
              peak / static_cast<double>(trace.peak_bytes), std::max(0.0, process_figure("VmRSS:") - before));
}

}  // namespace
}  // namespace tenure::bench

int main(int count, char** arguments) {
  using namespace tenure::bench;
  try {
    if (count != 4) throw tenure::InputError("run this through ./dev bench pool");
    const Subject subject(arguments[1]);
    const std::string mode = arguments[2];
    if (mode == "small") {
      std::printf("{\"ns\": %f}\n", time_small_blocks(subject, arguments[3]));
    } else if (mode == "large") {
      std::printf("{\"ns\": %f}\n", time_large_blocks(subject, arguments[3]));
    } else {
      measure_trace(subject, read_trace(arguments[3]), mode == "touched");
    }
  } catch (const tenure::InputError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
