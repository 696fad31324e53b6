#include "runtimes/dotnet/heap_walk.hpp"

#include <bit>

#include "base/system.hpp"
#include "runtimes/dotnet/naming.hpp"
#include "runtimes/dotnet/profiler.hpp"

namespace tenure::runtimes::dotnet {
namespace {

using namespace std::chrono_literals;
using holders::Anchor;
using holders::GaveUp;
using holders::NodeId;

constexpr Duration kPauseForEachObject = 200ns;
constexpr Duration kShortestBudget = 150ms;
constexpr Duration kLongestPause = 10s;

// A bit for each word of the heap, so a sixty-fourth of its size.
class ObjectSet {
 public:
  void add(Id object) {
    if (!last_ || last_begin_ != object / kSpan * kSpan) {
      last_begin_ = object / kSpan * kSpan;
      last_ = &spans_.try_emplace(last_begin_, kSpan / sizeof(Id) / 64).first->second;
    }
    const size_t word = object % kSpan / sizeof(Id);
    (*last_)[word / 64] |= uint64_t{1} << word % 64;
  }

  // While `visit` returns true.
  template <class Visit>
  bool for_each(bool downwards, Visit visit) const {
    const auto visit_span = [&](const auto& span) {
      const auto& [begin, bits] = span;
      for (size_t step = 0; step < bits.size(); ++step) {
        const size_t at = downwards ? bits.size() - 1 - step : step;
        for (uint64_t left = bits[at]; left;) {
          const auto bit = static_cast<unsigned>(downwards ? 63 - std::countl_zero(left) : std::countr_zero(left));
          left ^= uint64_t{1} << bit;
          if (!visit(begin + (at * 64 + bit) * sizeof(Id))) return false;
        }
      }
      return true;
    };
    return downwards ? std::all_of(spans_.rbegin(), spans_.rend(), visit_span)
                     : std::ranges::all_of(spans_, visit_span);
  }

 private:
  static constexpr Id kSpan = 1 << 20;

  std::map<Id, PageVector<uint64_t>> spans_;
  Id last_begin_ = 0;
  PageVector<uint64_t>* last_ = nullptr;
};

class HeapWalk final : public HeapListener {
 public:
  HeapWalk(Profiler& profiler, holders::Search& search)
      : profiler_(profiler), info_(profiler.info()), search_(search), graph_(search.graph), types_(info_) {}

  void run() {
    statics_ = types_.static_fields();
    if (search_.is_cancelled) return;
    began_ = Clock::now();
    const bool was_told = profiler_.collect(*this);
    search_.note_pause(Clock::now() - began_);
    if (failure_) std::rethrow_exception(failure_);
    if (!was_told || objects_ == 0) throw GaveUp(".NET made no full collection for the walk.");
  }

  void on_root(Id object, uint32_t kind, Id function) noexcept override {
    const Anchor anchor = kind == kStackRoot       ? Anchor::kLocal
                          : kind == kFinalizerRoot ? Anchor::kCollector
                                                   : Anchor::kHandle;
    guarded([&] { roots_.push_back({object, function, anchor}); });
  }

  bool on_object(Id object, Id type, bool has_references) noexcept override {
    return guarded([&] {
      if (has_references) referrers_.add(object);
      look_for_leads(object, type);
      if (++objects_ % 4096 == 0 && (search_.is_cancelled || Clock::now() - began_ > kLongestPause))
        throw GaveUp("The .NET heap is too large to walk within the budget of time.");
    });
  }

  void on_end() noexcept override {
    guarded([&] {
      deadline_ = began_ + std::clamp<Duration>(objects_ * kPauseForEachObject, kShortestBudget, kLongestPause);
      read_statics();
      drop_closed_owners(types_, graph_);
      if (search_.subject) add_subject();
      // A container is mostly older than what it holds, but a linked list may run either way.
      for (unsigned count = 0; graph_.wants_another_pass() && pass(count % 3 != 2);) ++count;
      link_roots();
      describe(types_, statics_, search_);
    });
  }

 private:
  struct Root {
    Id object;
    uint64_t slot;
    Anchor anchor;
  };

  // Nothing may be thrown through the collector.
  template <class Work>
  bool guarded(Work work) noexcept {
    try {
      if (!failure_) work();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    return !failure_;
  }

  size_t size_of(Id object, Id type) {
    auto& [known, size] = sizes_[type / sizeof(Id) % sizes_.size()];
    if (known == type) return size;
    if (kGetObjectSize2(info_, object, &size) < 0) size = 0;
    known = element_size_of(type) ? 0 : type;
    return size;
  }

  // The size includes a word before the object. An array of elements that are smaller than a word has no addresses.
  void look_for_leads(Id object, Id type) {
    if (const uint32_t element = element_size_of(type); element && element < sizeof(Id)) return;
    const auto* words = reinterpret_cast<const uintptr_t*>(object);
    for (size_t at = 1, count = size_of(object, type) / sizeof(Id); at + 1 < count; ++at) {
      const std::optional<holders::BlockId> block = search_.heap->lead(words[at]);
      if (!block) continue;
      std::optional<NodeId> node = graph_.find(object);
      if (!node) node = graph_.add(object, type);
      if (!node || !graph_.claim(*node, *block)) search_.heap->mark_in_use(*block);
    }
  }

  // A handle is the address of a word that has the object's, which the collection has just brought up to date.
  void add_subject() {
    Id object = 0;
    Id type = 0;
    system::read_memory(reinterpret_cast<uintptr_t>(search_.subject) & ~uintptr_t{3}, &object, sizeof object);
    if (object && kGetClassFromObject(info_, object, &type) >= 0) graph_.claim(graph_.add(object, type).value_or(0), 0);
  }

  std::optional<NodeId> anchor_node(Anchor anchor) {
    std::optional<NodeId>& node = anchors_[static_cast<size_t>(anchor)];
    if (!node) node = graph_.add(0, 0, anchor);
    return node;
  }

  // A static IntPtr has no object, so it gets a node without one.
  void read_statics() {
    for (size_t at = 0; at < statics_.size(); ++at) {
      Id word = 0;
      system::read_memory(statics_[at].address, &word, sizeof word);
      const Anchor anchor = search_.anchor_for(statics_[at].type);
      const std::optional<holders::BlockId> block = search_.heap->lead(word);
      if (!block) {
        if (word) roots_.push_back({word, at, anchor});
        continue;
      }
      search_.heap->mark_in_use(*block);
      const std::optional<NodeId> from = anchor_node(anchor);
      const std::optional<NodeId> variable = graph_.add(0, 0);
      if (from && variable && graph_.claim(*variable, *block)) graph_.link(*from, *variable, at);
    }
  }

  void link_roots() {
    for (const Root& root : roots_) {
      const std::optional<NodeId> node = graph_.find(root.object);
      if (const auto from = node ? anchor_node(root.anchor) : std::nullopt) graph_.link(*from, *node, root.slot);
    }
  }

  static int32_t on_reference(Id object, const Id* place, void* context) {
    HeapWalk& walk = *static_cast<HeapWalk*>(context);
    const std::optional<NodeId> to = walk.graph_.find(*place);
    if (!to || !walk.graph_.is_open(*to)) return 1;
    std::optional<NodeId> from = walk.graph_.find(object);
    if (Id type = 0; !from && kGetClassFromObject(walk.info_, object, &type) >= 0)
      from = walk.graph_.add_referrer(*to, object, type);
    if (from) walk.graph_.link(*from, *to, reinterpret_cast<Id>(place) - object);
    return 1;
  }

  bool pass(bool downwards) {
    size_t count = 0;
    const bool is_whole = referrers_.for_each(downwards, [&](Id object) {
      kEnumerateObjectReferences(info_, object, on_reference, this);
      return ++count % 4096 || (Clock::now() < deadline_ && !search_.is_cancelled);
    });
    link_roots();
    return is_whole;
  }

  Profiler& profiler_;
  Interface* info_;
  holders::Search& search_;
  holders::Graph& graph_;
  Types types_;
  std::vector<StaticField> statics_;
  PageVector<Root> roots_;
  ObjectSet referrers_;
  std::array<std::optional<NodeId>, static_cast<size_t>(Anchor::kCollector) + 1> anchors_;
  std::array<std::pair<Id, size_t>, 1021> sizes_{};
  int64_t objects_ = 0;
  Clock::time_point began_;
  Clock::time_point deadline_;
  std::exception_ptr failure_;
};

}  // namespace

void walk_heap(holders::Search& search) {
  search.has_entered = true;
  Profiler profiler;
  HeapWalk(profiler, search).run();
}

}  // namespace tenure::runtimes::dotnet
