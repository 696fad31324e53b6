#include "agent/walks/one_walk.hpp"

#include <unistd.h>

#include <climits>
#include <cmath>
#include <map>

#include "agent/sampling/address_space.hpp"
#include "agent/sampling/allocator_figures.hpp"
#include "agent/sampling/malloc_hooks.hpp"
#include "agent/sampling/mmap_hooks.hpp"
#include "agent/walks/earlier_blocks.hpp"
#include "base/modules.hpp"
#include "base/text.hpp"
#include "engines/registry.hpp"
#include "holders/attribution.hpp"
#include "holders/native_roots.hpp"
#include "holders/paths.hpp"
#include "hook/barrier.hpp"
#include "runtimes/authors.hpp"
#include "runtimes/runtimes.hpp"
#include "runtimes/walk_thread.hpp"

namespace tenure::agent {
namespace {

using namespace std::chrono_literals;
using holders::Anchor;
using holders::Area;
using holders::GaveUp;
using holders::NativeHeap;
using holders::Reachability;
using holders::Target;
using record::Holder;
using record::HolderState;

constexpr size_t kMostTargets = 4096;
constexpr size_t kMostForOneSuspect = 1024;
// Each may have a variable of its own.
constexpr size_t kMostForOneNativeSuspect = 256;
constexpr size_t kMostPaths = 8;
constexpr uint64_t kLargestScan = 256 * kMiB;
constexpr Duration kLongestWaitToEnter = 3s;

// A virtual machine's large mappings are its heap, which is full of dead wrappers. Its own walk sees the live ones.
std::vector<Area> areas_to_scan() {
  constexpr uint64_t kSmallestManagedHeap = 32 * kMiB;
  constexpr uint64_t kLongestArea = 1024 * kGiB;
  IntervalMap<bool> managed_heaps(std::pmr::new_delete_resource());
  for (const auto& [begin, end, author] : anonymous_mappings()) {
    if (author == Author::kRuntime && end - begin >= kSmallestManagedHeap) managed_heaps.assign(begin, end, true);
  }
  std::vector<Area> areas;
  const auto add_globals = [&](proc::Range range) {
    const std::optional<Module> module = module_still_at(reinterpret_cast<const void*>(range.begin));
    if (module && runtimes::author_of_module(module->loaded_as.c_str()) != Author::kTenure)
      areas.push_back({range, Area::kGlobals});
  };
  for (const auto& [begin, end, use] : ranges_by_use()) {
    if (use == kOwn || managed_heaps.at(begin) || end - begin > kLongestArea) continue;
    if (use == kModuleData) {
      add_globals({begin, end});
    } else if (use == kHeap && allocator_is_glibc()) {
      areas.push_back({{begin, end}, Area::kHeap});
    } else {
      areas.push_back({{begin, end},
                       use == kSeparateBlocks ? Area::kSeparateBlocks
                       : use == kStack        ? Area::kStack
                                              : Area::kOther});
    }
  }
  std::ranges::for_each(proc::writable_file_regions(), add_globals);
  std::ranges::sort(areas, {}, &Area::begin);
  return areas;
}

class OneWalk {
 public:
  OneWalk(const record::Request& request, Clock::time_point deadline, bool may_try_again)
      : request_(request),
        may_try_again_(may_try_again),
        is_cancelled_([deadline] { return !hook::recorder()->may_go_on() || Clock::now() > deadline; }),
        suspects_(all_suspects()),
        sample_(suspects_, std::clamp<size_t>(kMostTargets / (suspects_.size() + 1), 128,
                                              walkers_.empty() ? kMostForOneNativeSuspect : kMostForOneSuspect)) {}

  // Nothing if another try would see more.
  std::optional<record::Walk> run(Clock::time_point born_since) {
    walk_ = {.ticket = request_.ticket, .time = hook::recorder()->age()};
    for_each_live_object([&](uint32_t series, const hook::LiveObject& one) {
      if (one.born >= born_since) sample_.add(series, one);
    });
    targets_ = sample_.finish();
    fates_.resize(targets_.size());
    try {
      if (!targets_.empty()) find_fates();
    } catch (const GaveUp& reason) {
      give_up(reason.what());
    } catch (const std::bad_alloc&) {
      give_up("There was not enough memory for the walk.");
    }
    if (is_outdated_) return std::nullopt;
    add_up();
    measure_managed_heap();
    return std::move(walk_);
  }

 private:
  std::optional<uint32_t> series_of_earlier_blocks() const {
    const auto asked =
        std::ranges::find(request_.suspects, record::Suspect::Kind::kEarlierBlocks, &record::Suspect::kind);
    return asked == request_.suspects.end() || asked->series.empty() ? std::nullopt
                                                                     : std::optional(asked->series.front());
  }

  std::vector<record::Suspect> all_suspects() const {
    if (!series_of_earlier_blocks()) return request_.suspects;
    if (!allocator_is_glibc())
      hook::notice("The process does not use glibc's malloc, so what it took before the attach cannot be listed.");
    std::vector<record::Suspect> suspects = largest_size_classes(areas_to_scan(), is_cancelled_);
    suspects.insert(suspects.end(), request_.suspects.begin(), request_.suspects.end());
    return suspects;
  }

  void for_each_live_object(const std::function<void(uint32_t, const hook::LiveObject&)>& visit) const {
    const auto wants = [&](const record::SeriesKey& key) {
      const std::optional<uint32_t> series = hook::recorder()->index_of(key);
      return series && sample_.suspect_of(*series) ? series : std::nullopt;
    };
    const hook::Census census{wants, visit};
    hook::ledger().list(census);
    list_sampled_blocks(census);
    list_sampled_mappings(census);
    if (!series_of_earlier_blocks()) return;
    list_blocks(areas_to_scan(), is_cancelled_, [&](uint32_t series, const hook::LiveObject& block) {
      if (sample_.suspect_of(series)) visit(series, block);
    });
  }

  void give_up(const char* reason) {
    for (std::optional<Holder>& fate : fates_) {
      if (!fate) fate = Holder{.reason = reason};
    }
  }

  // The JVM and .NET take memory of their own for a walk: a word or more for each element of the longest array.
  uint64_t require_room() const {
    const bool has_collector = !walkers_.empty() && walkers_.front()->collect;
    return holders::require_room(proc::resident_bytes() / 16 +
                                 (has_collector ? walkers_.front()->surviving_bytes() / 3 : 0));
  }

  std::unique_ptr<NativeHeap> scan() const {
    return std::make_unique<NativeHeap>(areas_to_scan(), targets_, std::min(require_room() / 4, kLargestScan),
                                        is_cancelled_);
  }

  void find_fates() {
    if (walkers_.empty() || !walkers_.front()->reads_own_heap) holders::require_readable_memory();
    if (walkers_.empty() && std::ranges::count(anonymous_mappings(), Author::kRuntime, &Interval<Author>::value))
      throw GaveUp("The process has a managed heap that tenure cannot enter.");
    const holders::EarlierWords variables =
        walkers_.empty() ? holders::read_own_variables(areas_to_scan(), is_cancelled_) : holders::EarlierWords();
    auto search = std::make_shared<holders::Search>(scan(), request_.own, request_.wants_keys);
    const unsigned sure_hops = walkers_.empty() ? UINT_MAX : walkers_.front()->sure_hops;
    search->heap->find_surroundings(std::max(sure_hops, holders::kLongestWay));
    is_outdated_ = may_try_again_ && (!search->heap->is_whole() || (!walkers_.empty() && have_most_gone()));
    if (is_outdated_) return;
    walkers_.empty() ? holders::find_native_roots(*search, variables, engines::is_drivers_module, is_cancelled_)
                     : walk_runtime(search, walkers_.front()->walk);
    const holders::Graph& graph = search->graph;
    const auto owners = holders::find_owners(targets_, search->heap->surroundings(), graph, sure_hops);
    const bool sees_native_pointers = holders::can_read_memory();
    for (size_t at = 0; at < owners.size(); ++at) {
      if (!owners[at]) continue;
      Holder fate = fate_of(graph, *owners[at]);
      if (fate.state == HolderState::kGarbage) fate.reason = search->why_no_collection;
      // A path is true in any case. Every other answer says that there is none.
      if (sees_native_pointers || fate.state == HolderState::kHeld) fates_[at] = std::move(fate);
    }
    holders::require_readable_memory();
    // Without a line, nothing tells a lost block from one of an allocator that keeps no pointer to it.
    for (size_t at = 0; at < fates_.size(); ++at) {
      if (!fates_[at] && targets_[at].series >= kFirstSizeClass && !graph.has_overflowed())
        fates_[at] = Holder{.reason = "No wrapper leads there. It is the runtime's or a library's own, or lost."};
    }
    if (std::ranges::all_of(fates_, [](const auto& fate) { return fate.has_value(); })) return;
    if (graph.has_overflowed()) throw GaveUp("Too many objects have pointers that lead there.");
    if (walkers_.size() > 1) throw GaveUp("The process has several runtimes, and only one is walked.");
    for (const holders::Claim& claim : graph.claims()) search->heap->mark_in_use(claim.block);
    std::unique_ptr<NativeHeap> heap = std::move(search->heap);
    const bool is_whole = heap->is_whole();
    search.reset();
    find_the_lost(std::move(heap));
    if (!is_whole) return give_up("A heap of malloc's changed too fast to be read.");
    give_up(walkers_.empty() ? "Something may point at it, but no variable that can be named."
                             : record::kOnlyNativeCode);
  }

  void walk_runtime(const std::shared_ptr<holders::Search>& search, void (*walk)(holders::Search&)) {
    if (!runtimes::start_walk(walk, search))
      throw GaveUp("The runtime has not yet let an earlier walk in, or no thread could be started.");
    const Clock::time_point began = Clock::now();
    for (; !search->has_ended; usleep(2000)) {
      const bool is_blocked = !search->has_entered && Clock::now() - began > kLongestWaitToEnter;
      if (!is_blocked && !is_cancelled_()) continue;
      search->is_cancelled = true;
      // It may have been a pause throughout.
      if (!is_blocked) walk_.total_pause += Clock::now() - began;
      throw GaveUp(is_blocked ? "The runtime was blocked, as by a native call that keeps Python's lock."
                              : "The walk of the heap was interrupted, or ran out of time.");
    }
    walk_.longest_pause = std::max(walk_.longest_pause, search->longest_pause);
    walk_.total_pause += search->total_pause;
    // A runtime may let us in seconds later, even after `main` has returned, and the answer is of that moment.
    walk_.time += std::max<Duration>(Clock::now() - began - search->total_pause, Duration::zero());
    if (!search->failure.empty()) throw GaveUp(search->failure);
  }

  void measure_managed_heap() try {
    const auto suspect =
        std::ranges::find(request_.suspects, record::Suspect::Kind::kCollectedHeap, &record::Suspect::kind);
    if (suspect == request_.suspects.end() || suspect->series.empty() || walkers_.empty() || !walkers_.front()->collect)
      return;
    if (request_.ticket == 0) return;
    require_room();
    const auto search = std::make_shared<holders::Search>();
    walk_runtime(search, walkers_.front()->collect);
    if (const uint64_t bytes = walkers_.front()->surviving_bytes())
      walk_.holders.push_back({.series = suspect->series.front(), .state = HolderState::kHeld, .bytes = bytes});
  } catch (const GaveUp& reason) {
    hook::notice(strf("What survives in the managed heap could not be measured. {}", reason.what()));
  }

  Holder fate_of(const holders::Graph& graph, holders::NodeId owner) const {
    const holders::Node& node = graph.nodes()[owner];
    if (node.origin == Anchor::kCollector) return {.state = HolderState::kGarbage};
    if (node.origin == Anchor::kOutside) {
      return {
          .reason = strf(
              "An object of type {} owns it. What keeps that is native code, or lies further away than the walk went.",
              graph.text(node.type_name))};
    }
    Holder holder = holders::path_to(graph, owner);
    const uintptr_t address = ~node.object;
    const bool is_variable = walkers_.empty() && holder.root == record::Root::kGlobal;
    if (const auto module = is_variable ? module_still_at(reinterpret_cast<const void*>(address)) : std::nullopt) {
      holder.variable = hook::recorder()->stacks().add(std::array{
          Frame{.module = module->path(), .build_id = module->build_id, .address = address - module->load_offset}});
    }
    return holder;
  }

  // The program moves pointers during a scan, so a block is lost only if a second one finds none either.
  void find_the_lost(std::unique_ptr<NativeHeap> heap) {
    const PageVector<uint64_t> in_use = heap->marks();
    if (!walkers_.empty()) heap->scan_roots(is_cancelled_);
    const std::vector<Reachability> first = heap->find_reachability();
    bool has_lost = false;
    for (size_t at = 0; at < fates_.size(); ++at) has_lost |= first[at] == Reachability::kNone && !fates_[at];
    if (!has_lost) return;
    heap.reset();
    heap = scan();
    heap->restore(in_use);
    heap->scan_roots(is_cancelled_);
    std::vector<Reachability> both = heap->find_reachability();
    std::map<uint32_t, std::pair<size_t, size_t>> lost_of_all;  // by suspect
    for (size_t at = 0; at < fates_.size(); ++at) {
      both[at] = fates_[at] ? Reachability::kFirm : std::max(both[at], first[at]);
      lost_of_all[targets_[at].suspect].first += both[at] == Reachability::kNone;
      ++lost_of_all[targets_[at].suspect].second;
    }
    for (size_t at = 0; at < fates_.size(); ++at) {
      // Where a line's other blocks have no pointer at all, it does not keep them by their middle.
      const auto [lost, all] = lost_of_all[targets_[at].suspect];
      if (both[at] == Reachability::kNone || (both[at] == Reachability::kInterior && lost > 2 && lost * 5 >= all))
        fates_[at] = Holder{.state = HolderState::kLost};
    }
  }

  std::vector<bool> find_survivors() const {
    std::multimap<uintptr_t, size_t> by_address;
    for (size_t at = 0; at < targets_.size(); ++at) by_address.emplace(targets_[at].inverted_address, at);
    std::vector<bool> survives(targets_.size());
    for_each_live_object([&](uint32_t series, const hook::LiveObject& object) {
      for (auto [next, end] = by_address.equal_range(~object.address); next != end; ++next) {
        if (targets_[next->second].series == series && targets_[next->second].born == object.born)
          survives[next->second] = true;
      }
    });
    return survives;
  }

  // As when the program's own collector has run during the scan. The pause would then be for nothing.
  bool have_most_gone() const {
    constexpr double kWorthAnotherTry = 16 * kMiB;
    const std::vector<bool> survives = find_survivors();
    std::array<double, 2> bytes{};
    for (size_t at = 0; at < targets_.size(); ++at) bytes[survives[at]] += targets_[at].bytes;
    return bytes[false] >= std::max(kWorthAnotherTry, bytes[true]);
  }

  // What was freed meanwhile was work in flight, unless the walk's own collection has freed it.
  void add_up() {
    const std::vector<bool> survives = find_survivors();
    double count = 0;
    double bytes = 0;
    // Rounding the running sums keeps the totals exact.
    const auto share = [](double& sum, double part) {
      const auto before = std::llround(sum);
      return static_cast<uint64_t>(std::llround(sum += part) - before);
    };
    for (size_t at = 0; at < targets_.size(); ++at) {
      if (!fates_[at] || (!survives[at] && fates_[at]->state != HolderState::kGarbage)) continue;
      Holder& holder = walk_.holders.emplace_back(std::move(*fates_[at]));
      const Target& target = targets_[at];
      holder.series = target.series < kFirstSizeClass ? target.series : series_of_earlier_blocks().value_or(0);
      holder.count = share(count, target.count);
      holder.bytes = share(bytes, target.bytes);
      holder.copy = target.copy;
      if (target.series < kFirstSizeClass) holder.age = std::max(Duration{}, began_ - target.born);
    }
    record::join_alike(walk_.holders, kMostPaths);
  }

  const record::Request& request_;
  const bool may_try_again_;
  bool is_outdated_ = false;
  const std::function<bool()> is_cancelled_;
  const std::vector<const runtimes::HeapWalker*> walkers_ = runtimes::heap_walkers();
  const Clock::time_point began_ = Clock::now();
  const std::vector<record::Suspect> suspects_;
  holders::TargetSample sample_;
  std::vector<Target> targets_;
  std::vector<std::optional<Holder>> fates_;
  record::Walk walk_;
};

}  // namespace

record::Walk walk_once(const record::Request& request, Clock::time_point deadline, Clock::time_point born_since) {
  constexpr int kMostTries = 3;
  for (int tries = 1;; ++tries) {
    if (auto walk = OneWalk(request, deadline, tries < kMostTries).run(born_since)) return std::move(*walk);
  }
}

}  // namespace tenure::agent
