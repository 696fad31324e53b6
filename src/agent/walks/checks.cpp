// What the bindings' per-test checks call: which of the engines' objects were made since a mark, and who holds them.
// These keep their names and parameters, since a binding of any version may meet this agent.
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>

#include "agent/walks/one_walk.hpp"
#include "base/sorting.hpp"
#include "base/text.hpp"
#include "engines/registry.hpp"
#include "hook/barrier.hpp"
#include "hook/ledger.hpp"
#include "record/walk_wording.hpp"

namespace tenure::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestCheck = 60s;
constexpr size_t kMostSites = 10;
constexpr size_t kMostFrames = 4;
constexpr size_t kMostHolders = 3;

struct Survivors {
  record::SeriesKey key;
  uint64_t count = 0;
  uint64_t bytes = 0;
  std::vector<record::Holder> holders;
};

struct Question {
  Clock::time_point mark;
  std::vector<Survivors> sites;
  std::atomic<bool> is_answered = false;
};

// The largest first.
std::vector<Survivors> made_since(Clock::time_point mark) {
  std::vector<Survivors> sites;
  const auto wants = [&](const record::SeriesKey& key) -> std::optional<uint32_t> {
    if (key.containment.level != record::Level::kObject) return std::nullopt;
    sites.push_back({key});
    return sites.size() - 1;
  };
  hook::ledger().list({wants, [&](uint32_t site, const hook::LiveObject& object) {
                         sites[site].count += object.born >= mark;
                         sites[site].bytes += object.born >= mark ? object.bytes : 0;
                       }});
  std::erase_if(sites, [](const Survivors& site) { return site.count == 0; });
  sort_stably(sites, std::greater{}, [](const Survivors& site) { return std::pair(site.bytes, site.count); });
  return sites;
}

// Only the recorder's thread can walk.
class Checks final : public record::Source {
 public:
  void prepare() override {
    const std::unique_ptr<std::shared_ptr<Question>> asked(waiting_.exchange(nullptr));
    if (!asked) return;
    Question& question = **asked;
    record::Request request;
    std::map<uint32_t, Survivors*> by_series;
    for (Survivors& site : question.sites) {
      const std::optional<uint32_t> series = hook::recorder()->index_of(site.key);
      if (series && by_series.emplace(*series, &site).second) request.suspects.push_back({.series = {*series}});
      for (const FrameId id : hook::recorder()->stacks().frames_of(site.key.stack)) {
        const Frame frame = hook::recorder()->stacks().frame(id);
        if (engines::is_users(frame) && !std::ranges::count(request.own, home_of(frame)))
          request.own.emplace_back(home_of(frame));
      }
    }
    for (record::Holder& holder : walk_once(request, Clock::now() + kLongestCheck, question.mark).holders)
      by_series[holder.series]->holders.push_back(std::move(holder));
    question.is_answered = true;
  }

  // Without holders, if no answer comes.
  std::vector<Survivors> ask(Clock::time_point mark) {
    // That gives the new sites their series.
    hook::recorder()->snapshot_now();
    const auto question = std::make_shared<Question>(mark, made_since(mark));
    delete waiting_.exchange(new std::shared_ptr(question));
    hook::recorder()->hurry();
    const Clock::time_point deadline = Clock::now() + kLongestCheck + 5s;
    while (!question->is_answered && hook::watching() && Clock::now() < deadline) usleep(1000);
    return question->is_answered ? question->sites : made_since(mark);
  }

  void contribute(record::Snapshot&) override {}
  void before_fork() override {}
  void after_fork(bool in_child) override {
    if (in_child) waiting_ = nullptr;
  }

 private:
  std::atomic<std::shared_ptr<Question>*> waiting_ = nullptr;
};

// An engine keeps tensors of its own, such as a kernel's constants.
bool is_engines_own(const Survivors& site) {
  const engines::Descriptor* engine = engines::engine_named(site.key.containment.engine);
  const auto is_native = [](const record::Holder& holder) { return holder.reason == record::kOnlyNativeCode; };
  return engine && engine->weights && !site.holders.empty() && std::ranges::all_of(site.holders, is_native);
}

std::string describe(const Survivors& site) {
  std::string text =
      plural(site.count, site.key.type + " object") + (site.bytes ? ", " + format_size(site.bytes) : "") + "\n";
  Language language = Language::kNative;
  size_t shown = 0;
  for (const FrameId id : hook::recorder()->stacks().frames_of(site.key.stack)) {
    const Frame frame = hook::recorder()->stacks().frame(id);
    if (!frame.line || !engines::is_users(frame) || shown == kMostFrames) continue;
    if (frame.file.find("-packages/") != std::string::npos) continue;
    language = frame.language;
    text += "  " +
            printable(strf("{} {} ({}:{})", shown++ ? "called from" : "made at", frame.function, file_name(frame.file),
                           frame.line)) +
            "\n";
  }
  for (const record::Holder& holder : std::span(site.holders).first(std::min(site.holders.size(), kMostHolders)))
    text += "  " + printable(record::describe(holder, language)) + "\n";
  return text;
}

Clock::time_point time_of(uint64_t mark) { return Clock::time_point(std::chrono::milliseconds(mark)); }

}  // namespace
}  // namespace tenure::agent

using namespace tenure;

#pragma GCC visibility push(default)
extern "C" {

// Zero if nothing is watched.
uint64_t tenure_private_check_mark() {
  uint64_t mark = 0;
  hook::observe(
      [&] { mark = static_cast<uint64_t>(hook::ledger().mark().time_since_epoch() / std::chrono::milliseconds(1)); });
  return mark;
}

// How many sites have such objects, or -1 if watching has ended. It pauses nothing.
int64_t tenure_private_check_count(uint64_t mark) {
  int64_t count = -1;
  hook::observe([&] { count = std::ssize(agent::made_since(agent::time_of(mark))); });
  return count;
}

// Writes as much as fits, and returns that length. It is zero if none is the program's. The heap is walked meanwhile,
// so the caller must hold no lock of its runtime.
size_t tenure_private_check_explain(uint64_t mark, char* text, size_t size) {
  size_t length = 0;
  hook::observe([&] {
    std::vector<agent::Survivors> sites = hook::source<agent::Checks>().ask(agent::time_of(mark));
    std::erase_if(sites, agent::is_engines_own);
    std::string all;
    for (const agent::Survivors& site : std::span(sites).first(std::min(sites.size(), agent::kMostSites)))
      all += describe(site);
    if (sites.size() > agent::kMostSites)
      all += strf("and more from {}\n", plural(sites.size() - agent::kMostSites, "other site"));
    length = all.copy(text, size);
  });
  return length;
}
}
#pragma GCC visibility pop
