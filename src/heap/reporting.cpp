#include "heap/reporting.hpp"

#include <set>

#include "base/text.hpp"
#include "heap/device_blocks.hpp"
#include "heap/lock.hpp"
#include "lifetime/immortal.hpp"
#include "pool/arenas.hpp"
#include "pool/pools.hpp"

namespace tenure::heap {
namespace {

// A program may die of a refusal, so these many are written out at once.
constexpr int kRefusalsFlushed = 8;

struct HeapSource final : record::Source {
  void contribute(record::Snapshot& snapshot) override {
    uint64_t served = device_blocks_served();
    pool::host_arenas().each([&](const pool::Pool& arena) { served += arena.paid_requests(); });
    snapshot.rows.push_back({{.type = record::kActivity, .origin = record::Origin::kLibrary}, {.count = served}});
    const std::lock_guard lock(tables_mutex);
    snapshot.notices.insert(snapshot.notices.end(), notices.begin(), notices.end());
  }
  void before_fork() override { tables_mutex.lock(); }
  void after_fork(bool) override { tables_mutex.unlock(); }

  std::set<std::string, std::less<>> notices;
  record::Recorder* recorder = nullptr;
  std::atomic<StackId (*)()> locate = nullptr;
  std::atomic<int> refusals = 0;
};

HeapSource& source() { return lifetime::immortal<HeapSource>(); }

}  // namespace

void start(record::Recorder& recorder) {
  source().recorder = &recorder;
  recorder.add(source());
}

void locate_refusals_with(StackId (*locate)()) { source().locate = locate; }

void notice(std::string_view text) noexcept try {
  const std::lock_guard lock(tables_mutex);
  if (!source().notices.contains(text)) source().notices.emplace(text);
} catch (const std::bad_alloc&) {
}

record::Recorder& recorder() { return *source().recorder; }

StackId locate_refusal() {
  const auto locate = source().locate.load();
  return locate ? locate() : StackId::kUnknown;
}

void report_refusal(lifetime::Failure& refusal, uint64_t wanted) noexcept try {
  for (const lifetime::Entry& entry : refusal.report.entries) {
    if (entry.role != TENURE_ROLE_REFUSED) continue;
    // On the first line, which is all that many logs keep.
    std::string& text = refusal.report.text;
    text.insert(std::min(text.find('\n'), text.size()),
                strf("; it needs a budget of at least {}", format_size(entry.bytes + wanted)));
  }
  if (source().refusals++ < kRefusalsFlushed && recorder().recording()) recorder().snapshot_now();
} catch (const std::exception&) {  // the refusal stands without them
}

}  // namespace tenure::heap
