// Each thread brings a stack, and often a malloc arena and an engine's scratch space, so memory can follow their
// number.
#include <cmath>

#include "base/text.hpp"
#include "report/detectors/detectors.hpp"

namespace tenure::report {
namespace {

constexpr uint64_t kFewestNewThreads = 8;
constexpr uint64_t kLeastGrowth = 8 * kMiB;
constexpr double kLeastCorrelation = 0.95;
// A runtime starts its own threads while it loads everything else.
constexpr Duration kStartUp = std::chrono::milliseconds(700);

double correlation(const std::vector<record::Reading>& threads, const std::vector<record::Reading>& memory) {
  const auto count = static_cast<double>(threads.size());
  double x = 0, y = 0, xx = 0, yy = 0, xy = 0;
  for (size_t at = 0; at < threads.size(); ++at) {
    const auto number = static_cast<double>(threads[at].count);
    const auto bytes = static_cast<double>(memory[at].bytes);
    x += number, y += bytes, xx += number * number, yy += bytes * bytes, xy += number * bytes;
  }
  return (count * xy - x * y) / std::sqrt((count * xx - x * x) * (count * yy - y * y));
}

}  // namespace

void find_thread_growth(Analysis& analysis) {
  const History& history = analysis.history;
  const record::Series* stacks = history.figure(record::kThreadStacks);
  const record::Series* resident = history.figure(record::kSurveyedResident);
  if (!stacks || !resident || history.recording().times.empty()) return;
  std::vector<size_t> samples = history.settled_samples(SIZE_MAX);
  std::erase_if(samples, [&](size_t sample) { return history.recording().times[sample] < kStartUp; });
  if (samples.empty()) return;
  const std::vector<record::Reading> threads = stacks->at(samples);
  const std::vector<record::Reading> memory = resident->at(samples);
  const uint64_t from = threads.front().count;
  const uint64_t to = threads.back().count;
  if (to < from + kFewestNewThreads || memory.back().bytes < memory.front().bytes + kLeastGrowth ||
      !(correlation(threads, memory) >= kLeastCorrelation)) {
    return;
  }
  const uint64_t each = (memory.back().bytes - memory.front().bytes) / (to - from);
  analysis.process.bytes_per_thread = each;
  analysis.process.notices.push_back(
      strf("Memory follows the number of threads, which rose from {} to {}, at about {} each. Use a pool of a fixed "
           "size; with glibc, MALLOC_ARENA_MAX=2 also lets threads share their free memory.",
           from, to, format_size(each)));
  for (Finding& finding : analysis.findings) {
    if (finding.kind == kLeak && finding.accuracy == record::Accuracy::kSampled) {
      finding.detail = "The number of threads rose along with it, so this may be memory that each thread keeps.";
    }
  }
}

}  // namespace tenure::report
