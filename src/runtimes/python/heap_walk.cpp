#include "runtimes/python/heap_walk.hpp"

#include <unordered_set>

#include "runtimes/python/naming.hpp"
#include "runtimes/python/population.hpp"
#include "runtimes/python/scripts.hpp"
#include "runtimes/walk_thread.hpp"

extern "C" int tenure_call_or_stay(int (*take_lock)());

namespace tenure::runtimes::python {
namespace {

using namespace std::chrono_literals;
using holders::Anchor;
using holders::GaveUp;
using holders::NodeId;

constexpr Duration kPauseForEachObject = 400ns;
constexpr Duration kShortestBudget = 120ms;
constexpr Duration kLongestPause = 10s;
constexpr unsigned kDeepestUntracked = 16;

// In a NumPy array, after the header.
enum ArrayField : uint8_t { kData = 0, kDimensions = 8, kShape = 16, kBase = 32, kElementType = 40, kFlags = 48 };
constexpr int kOwnsData = 4;

constinit std::atomic<const Calls*> known_calls = nullptr;
constinit std::atomic<bool> is_ending = false;

uintptr_t address_of(Reference object) { return reinterpret_cast<uintptr_t>(object); }

class HeapWalk {
 public:
  HeapWalk(const Interpreter& python, const Calls& calls, holders::Search& search)
      : objects_(python, calls), population_(objects_), search_(search), graph_(search.graph) {
    std::ranges::sort(targets_);
    for (auto* thread = calls.PyInterpreterState_ThreadHead(calls.PyInterpreterState_Get()); thread;
         thread = calls.PyThreadState_Next(thread)) {
      for_each_frame(python, thread, [&](const char* frame, const char*) {
        objects_.for_each_local(
            frame, [&](const std::string& name, Reference value) { locals_.emplace_back(value, graph_.intern(name)); });
        return true;
      });
    }
  }

  void run(Clock::time_point began) {
    const Duration cpu_before = thread_cpu_time();
    deadline_ = began + kLongestPause;
    if (const auto* subject = static_cast<Reference>(search_.subject))
      graph_.claim(graph_.add(address_of(subject), address_of(objects_.type_of(subject).object)).value_or(0), 0);
    if (!pass(true)) throw GaveUp("The Python heap is too large to walk within the budget of time.");
    is_first_pass_ = false;
    drop_identities();
    const Duration budget = std::clamp<Duration>(visits_ * kPauseForEachObject, kShortestBudget, kLongestPause);
    // On a busy machine all takes longer, and a pause without an answer is of no use.
    const double slowness =
        std::clamp(to_seconds(Clock::now() - began) / to_seconds(thread_cpu_time() - cpu_before + 1ms), 1.0, 4.0);
    deadline_ = began + std::min(std::chrono::duration_cast<Duration>(budget * slowness), kLongestPause);
    std::ranges::sort(untracked_);
    untracked_.erase(std::ranges::unique(untracked_).begin(), untracked_.end());
    // A container is mostly older than what it holds, but a linked list may run either way.
    for (unsigned count = 1; graph_.wants_another_pass() && pass(count % 3 != 2);) ++count;
    find_unseen_references();
    describe(objects_, search_);
  }

 private:
  // An object whose referents are being visited.
  struct Source {
    HeapWalk& walk;
    Reference object;
    unsigned depth = 0;
    uint64_t referents = 0;
    bool may_lead_on = false;
  };

  bool pass(bool newest_first) {
    const auto visit = [&](Reference object) {
      Source source{*this, object};
      examine(source);
      return !failure_ && (++visits_ % 1024 || (Clock::now() < deadline_ && !search_.is_cancelled));
    };
    const bool is_whole =
        (is_first_pass_ || std::ranges::all_of(untracked_, visit)) && population_.for_each(newest_first, visit);
    for (const auto& [value, name] : locals_) {
      if (is_first_pass_) discover(value, 0);
      const std::optional<NodeId> node = graph_.find(address_of(value));
      if (node && graph_.is_open(*node) && frames_) graph_.link(*frames_, *node, name);
    }
    if (failure_) std::rethrow_exception(failure_);
    return is_whole;
  }

  void examine(Source& source) {
    const Type& type = objects_.type_of(source.object);
    if (is_first_pass_) look_for_leads(source.object, type);
    if (type.kind == Kind::kArray) visit_array(source);
    // Of the types, only those that were made at run time may be traversed.
    if (type.traverse && (type.kind != Kind::kType || objects_.calls.PyObject_IS_GC(source.object)))
      type.traverse(source.object, visit_referent, &source);
  }

  // The collector does not know arrays.
  void visit_array(Source& source) {
    const char* array = source.object + objects_.header();
    if (const Reference base = pointer(array, kBase)) visit_referent(base, &source);
    const bool has_objects = pointer(array, kElementType) && pointer(array, kElementType)[objects_.header() + 8] == 'O';
    if (!has_objects || !(field<int>(array, kFlags) & kOwnsData) || !pointer(array, kData)) return;
    if (is_first_pass_) seen_.insert(source.object);
    size_t count = 1;
    for (const size_t length : std::span(field<const size_t*>(array, kShape), field<unsigned>(array, kDimensions)))
      count *= length;
    for (const Reference element : std::span(field<const Reference*>(array, kData), count)) {
      if (element) visit_referent(element, &source);
    }
  }

  // Nothing may be thrown through Python's own frames.
  static int visit_referent(Reference referent, void* context) noexcept {
    Source& source = *static_cast<Source*>(context);
    HeapWalk& walk = source.walk;
    try {
      ++source.referents;
      if (walk.is_first_pass_) source.may_lead_on |= walk.discover(referent, source.depth);
      const std::optional<NodeId> node = walk.graph_.find(address_of(referent));
      if (node && walk.graph_.is_open(*node)) walk.link(source, *node);
      source.may_lead_on |= node.has_value();
      return 0;
    } catch (const std::exception&) {
      walk.failure_ = std::current_exception();
      return 1;
    }
  }

  void link(const Source& source, NodeId to) {
    std::optional<NodeId> from = graph_.find(address_of(source.object));
    if (!from) {
      from = graph_.add_referrer(to, address_of(source.object), address_of(objects_.type_of(source.object).object),
                                 anchor_of(objects_, source.object));
    }
    if (from) graph_.link(*from, to, source.referents);
  }

  // What the collector does not track is seen only through its referrers. The later passes get a list of those that
  // matter. Returns whether the object may have referents.
  bool discover(Reference object, unsigned depth) {
    const Type& type = objects_.type_of(object);
    ++visits_;
    if (!type.traverse && type.kind != Kind::kArray) {
      look_for_leads(object, type);
      return false;
    }
    const bool is_shared = objects_.references_to(object) > 1;
    if (objects_.calls.PyObject_GC_IsTracked(object) || depth == kDeepestUntracked ||
        (is_shared && seen_.contains(object)))
      return true;
    Source source{*this, object, depth + 1};
    examine(source);
    if (source.may_lead_on) untracked_.push_back(object);
    if (is_shared && (source.may_lead_on || source.referents > 8)) seen_.insert(object);
    return source.may_lead_on || type.kind == Kind::kArray;
  }

  // An object owns what it lies in, what its fields point at, and what an integer's value points at.
  void look_for_leads(Reference object, const Type& type) {
    if (type.kind == Kind::kHolding) return claim_blocks_of(object);
    if (type.kind == Kind::kWeak) return;
    const std::optional<holders::BlockId> block = search_.heap->lead(address_of(object));
    // Many objects point at a class, which is large enough to be malloc's.
    if (type.kind == Kind::kType) {
      if (block) search_.heap->end_ways_at(*block);
      return;
    }
    if (block) in_objects_.push_back(*block);
    if (type.kind == Kind::kBlock) return;
    claim(object, address_of(object));
    if (type.kind == Kind::kInteger) return claim(object, static_cast<uintptr_t>(objects_.integer(object)));
    // Those have only references, or parts that may not be there.
    if (type.kind == Kind::kText || (type.kind >= Kind::kFunction && type.kind <= Kind::kTraceback)) return;
    // A dict begins with two counters. Its version soon equals addresses where the heap lies low, as in Ubuntu's
    // Python.
    const size_t first = objects_.header() + (type.kind == Kind::kDict ? 2 * sizeof(uintptr_t) : 0);
    const bool is_container = type.kind >= Kind::kDict && type.kind <= Kind::kDeque;
    for (size_t at = first; at + sizeof(uintptr_t) <= type.size; at += sizeof(uintptr_t)) {
      const auto word = field<uintptr_t>(object, at);
      is_container ? claim_table(object, word) : claim(object, word);
    }
  }

  // A container's references are followed exactly. Read as a block, its table also has indices and stale words.
  void claim_table(Reference container, uintptr_t word) {
    const std::optional<holders::BlockId> block = search_.heap->lead(word);
    if (!block) return;
    std::ranges::binary_search(targets_, *block) ? claim(container, word) : search_.heap->mark_in_use(*block);
  }

  void claim_blocks_of(Reference holding) {
    const Reference holder = pointer(holding, objects_.header());
    objects_.for_each_member(holding, [&](const char* name, Reference list) {
      if (std::string_view(name) != "blocks" || !holder || objects_.references_to(holder) == 0) return;
      for (const Reference block :
           std::span(field<const Reference*>(list, objects_.header() + 8), objects_.length_of(list)))
        claim(holder, address_of(block));
    });
  }

  void claim(Reference owner, uintptr_t word) {
    const std::optional<holders::BlockId> block = search_.heap->lead(word);
    if (!block) return;
    std::optional<NodeId> node = graph_.find(address_of(owner));
    if (!node && anchor_of(objects_, owner) == Anchor::kNone)
      node = graph_.add(address_of(owner), address_of(objects_.type_of(owner).object));
    const bool is_repeat = node && !graph_.claims().empty() && graph_.claims().back().owner == *node &&
                           graph_.claims().back().block == *block;
    if (!is_repeat && (!node || graph_.nodes()[*node].anchor != Anchor::kNone || !graph_.claim(*node, *block)))
      search_.heap->mark_in_use(*block);
  }

  // What id() gives keeps nothing alive.
  void drop_identities() {
    std::ranges::sort(in_objects_);
    std::vector<NodeId> numbers;
    for (const auto& [owner, block] : graph_.claims()) {
      const auto object = reinterpret_cast<Reference>(graph_.nodes()[owner].object);
      if (objects_.type_of(object).kind == Kind::kInteger && std::ranges::binary_search(in_objects_, block) &&
          search_.heap->lead(address_of(object)) != block) {
        numbers.push_back(owner);
      }
    }
    std::ranges::sort(numbers);
    graph_.drop_claims_of(numbers);
  }

  // An object's count proves whether all references to it were seen. Call it after the edges were made distinct.
  void find_unseen_references() {
    graph_.choose_routes(Anchor::kOutside);
    PageVector<uint32_t> seen(graph_.nodes().size());
    for (const holders::Edge& edge : graph_.edges()) ++seen[edge.to];
    for (NodeId id = 0; id < seen.size(); ++id) {
      holders::Node& node = graph_.nodes()[id];
      const auto object = reinterpret_cast<Reference>(node.object);
      if (node.anchor != Anchor::kNone) continue;
      const unsigned own = (objects_.calls.PyObject_GC_IsTracked(object) ? population_.own_references() : 0) +
                           (object == search_.subject);
      node.is_cut |= objects_.references_to(object) > seen[id] + own;
    }
  }

  Objects objects_;
  Population population_;
  holders::Search& search_;
  holders::Graph& graph_;
  const std::optional<NodeId> frames_ = graph_.add(0, 0, Anchor::kLocal);
  std::vector<holders::BlockId> targets_ = search_.heap->surroundings().of_targets;
  std::vector<std::pair<Reference, holders::TextId>> locals_;
  PageVector<Reference> untracked_;
  PageVector<holders::BlockId> in_objects_;  // the blocks at which an object lies
  std::unordered_set<Reference> seen_;
  bool is_first_pass_ = true;
  int64_t visits_ = 0;
  Clock::time_point deadline_;
  std::exception_ptr failure_;
};

Object* at_exit(Object*, Object*) {
  const Calls& calls = *known_calls;
  void* thread = calls.PyEval_SaveThread();
  before_ending();
  is_ending = true;
  calls.PyEval_RestoreThread(thread);
  return reinterpret_cast<Object*>(const_cast<char*>(calls.Py_BuildValue("")));
}

// The last handler to be registered runs first, while the modules still have their variables.
void watch_for_exit(const Calls& calls, const PythonLayout& layout) {
  static constinit Method method{"tenure", at_exit};
  static constinit bool is_watching = false;
  if (std::exchange(is_watching, true)) return;
  const Reference add = calls.built_in_function("atexit", "register", layout);
  const Reference arguments =
      add ? calls.Py_BuildValue("(N)", calls.PyCFunction_NewEx(&method, nullptr, nullptr)) : nullptr;
  if (arguments) calls.Py_DecRef(calls.PyObject_CallObject(add, arguments));
  calls.Py_DecRef(arguments);
  calls.Py_DecRef(add);
  calls.PyErr_Clear();
}

class Pause {
 public:
  Pause(const Calls& calls, holders::Search& search)
      : calls_(calls), search_(search), state_(tenure_call_or_stay(calls.PyGILState_Ensure)) {
    search.has_entered = true;
    if (!was_collecting_)
      search.why_no_collection = "The program has turned automatic collection off, so only gc.collect() will.";
  }
  Pause(const Pause&) = delete;
  ~Pause() {
    search_.note_pause(Clock::now() - began_);
    calls_.PyErr_Clear();
    if (was_collecting_) calls_.PyGC_Enable();
    calls_.PyGILState_Release(state_);
  }

  Clock::time_point began() const { return began_; }

 private:
  const Calls& calls_;
  holders::Search& search_;
  int state_;
  // A collection would run the program's finalizers on this thread.
  bool was_collecting_ = calls_.PyGC_Disable();
  Clock::time_point began_ = Clock::now();
};

}  // namespace

void walk_heap(const Interpreter& python, holders::Search& search) {
  if (!known_calls) known_calls = new Calls;
  if (is_ending || !python.is_initialized()) throw GaveUp("Python is shutting down.");
  const Pause pause(*known_calls, search);
  if (search.is_cancelled) return;
  watch_for_exit(*known_calls, *python.layout);
  HeapWalk(python, *known_calls, search).run(pause.began());
}

}  // namespace tenure::runtimes::python
