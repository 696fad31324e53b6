#include "runtimes/java/heap_walk.hpp"

#include <thread>

#include "runtimes/java/naming.hpp"

namespace tenure::runtimes::java {
namespace {

using namespace std::chrono_literals;
using holders::Anchor;
using holders::GaveUp;
using holders::NodeId;

constexpr Duration kLongestPause = 5s;
constexpr Duration kLongestPauses = 20s;
constexpr size_t kMostOnArrival = 8000;
constexpr size_t kMostCandidates = 200'000;
constexpr int64_t kFirstCandidateTag = int64_t{1} << 40;
constexpr int32_t kLong = 'J';

// An object with a lead in a `long`. Most are garbage, so it becomes a node only once it is reached.
struct Candidate {
  holders::Lead lead;
  int64_t earlier;  // the tag that its object had, which leads to its other blocks
  int64_t class_tag;
  bool is_taken = false;
  bool is_awaited = false;  // a phantom reference waits for it to die
  bool is_kept_by_collector = false;
};

class HeapWalk {
 public:
  HeapWalk(Interface* tools, Interface* jni, holders::Search& search)
      : tools_(tools),
        search_(search),
        graph_(search.graph),
        classes_(tools, jni),
        naming_(tools, jni, classes_, search) {
    candidates_.reserve(kMostCandidates);
    if (search.subject) add_subject(jni);
  }

  void run() {
    const HeapCallbacks owners{.primitive_field = on_field, .primitive_array = on_array};
    if (!search_.subject) pause([&] { return kIterateThroughHeap(tools_, 0, nullptr, &owners, this); });
    graph_.wants_another_pass();
    if (!candidates_.empty()) {
      follow(on_strong_reference);
      if (!search_.subject) naming_.drop_closed_owners();
      if (!std::ranges::all_of(candidates_, &Candidate::is_taken)) find_the_dead();
    }
    while (goes_on() && search_.total_pause + search_.longest_pause < kLongestPauses) {
      chain_ = static_cast<int64_t>(graph_.type_of_long_chain().value_or(0));
      follow(on_strong_reference);
    }
    // An owner may have been replaced since the first pass, as an array of handles is when it is copied.
    is_second_search_ = !search_.subject && !std::ranges::all_of(candidates_, &Candidate::is_taken);
    if (is_second_search_) pause([&] { return kIterateThroughHeap(tools_, 0, nullptr, &owners, this); });
    naming_.describe();
  }

 private:
  void add_subject(Interface* jni) {
    void* object = kNewLocalRef(jni, const_cast<void*>(search_.subject));
    if (!object) return;
    candidates_.push_back({{0, true}, 0, classes_.tag_of_class_of(object)});
    kSetTag(tools_, object, kFirstCandidateTag);
    kDeleteLocalRef(jni, object);
  }

  bool goes_on() {
    replaced_.clear();
    if (graph_.wants_another_pass()) return true;
    if (second_looks_-- == 0 || !graph_.reopen_dead_ends()) return false;
    const std::map<uint64_t, uint32_t> ends = graph_.dead_ends();
    replaced_.assign(ends.begin(), ends.end());
    spare_nodes_ = kMostOnArrival;
    return true;
  }

  // A copy-on-write list has another array at each pass. Taken on arrival, that is seen with its referrer.
  bool may_replace_dead_end(int64_t class_tag, int32_t length) noexcept {
    const auto is_like = [&](const auto& end) {
      return end.first == static_cast<uint64_t>(class_tag) &&
             (length < 0 || static_cast<uint32_t>(length) >= end.second);
    };
    const bool may = spare_nodes_ > 0 && std::ranges::any_of(replaced_, is_like);
    spare_nodes_ -= may;
    return may;
  }

  // The program gets as long as the pause before, to catch up.
  template <class Pass>
  void pause(Pass pass) {
    std::this_thread::sleep_for(std::min<Duration>(last_pause_, 500ms));
    const Clock::time_point began = Clock::now();
    deadline_ = began + kLongestPause;
    const int error = search_.is_cancelled ? 0 : pass();
    search_.note_pause(last_pause_ = Clock::now() - began);
    if (is_too_long_) throw GaveUp("The Java heap is too large to walk within the budget of time.");
    if (error || search_.is_cancelled) throw GaveUp("The JVM broke off the walk of its heap.");
  }

  void follow(decltype(HeapCallbacks::reference) callback) {
    const HeapCallbacks callbacks{.reference = callback};
    pause([&] { return kFollowReferences(tools_, 0, nullptr, nullptr, &callbacks, this); });
    naming_.weigh_locals();
  }

  // What a callback returns.
  int32_t unless_late(int32_t answer) noexcept {
    if (++calls_ % 8192 == 0) is_too_long_ = Clock::now() > deadline_;
    return is_too_long_ || search_.is_cancelled.load(std::memory_order_relaxed) ? kAbortVisit : answer;
  }

  Candidate& candidate(int64_t tag) { return candidates_[static_cast<size_t>(tag - kFirstCandidateTag)]; }

  void look_at(uint64_t word, int64_t class_tag, int64_t* tag) noexcept {
    const std::optional<holders::Lead> lead = search_.heap->peek(word);
    if (!lead) return;
    if (is_second_search_) return *tag == 0 ? search_.heap->mark_in_use(lead->block) : void();
    // A thread has the address of the JVM's own record of it.
    if (*tag < 0 || classes_.is_thread(class_tag) || candidates_.size() == kMostCandidates)
      return search_.heap->mark_in_use(lead->block);
    candidates_.push_back({*lead, *tag, class_tag});
    *tag = kFirstCandidateTag + std::ssize(candidates_) - 1;
  }

  // A static `long` has no object, so it gets a node without one.
  void look_at_static(uint64_t word, int64_t class_tag, int32_t field) noexcept {
    const std::optional<holders::BlockId> block = search_.heap->lead(word);
    const std::optional<NodeId> declarer = block ? class_node(class_tag) : std::nullopt;
    const std::optional<NodeId> variable =
        declarer ? graph_.add(0, static_cast<uint64_t>(classes_.tag_of_long())) : std::nullopt;
    if (block) search_.heap->mark_in_use(*block);
    if (variable && graph_.claim(*variable, *block)) graph_.link(*declarer, *variable, static_cast<uint64_t>(field));
  }

  static int32_t on_field(ReferenceKind kind, const ReferenceInfo* info, int64_t class_tag, int64_t* tag,
                          uint64_t value, int32_t type, void* context) {
    auto& walk = *static_cast<HeapWalk*>(context);
    if (type == kLong && kind == kStaticReference && !walk.is_second_search_)
      walk.look_at_static(value, std::min<int64_t>(*tag, 0), info->index);
    if (type == kLong && kind == kFieldReference) walk.look_at(value, class_tag, tag);
    return walk.unless_late(0);
  }

  static int32_t on_array(int64_t class_tag, int64_t, int64_t* tag, int32_t length, int32_t type, const void* elements,
                          void* context) {
    if (type != kLong) return 0;
    for (const uint64_t word : std::span(static_cast<const uint64_t*>(elements), static_cast<size_t>(length)))
      static_cast<HeapWalk*>(context)->look_at(word, class_tag, tag);
    return 0;
  }

  std::optional<NodeId> make_owner(int64_t tag) noexcept {
    const std::optional<NodeId> node = graph_.add(0, static_cast<uint64_t>(candidate(tag).class_tag));
    for (; tag; tag = candidate(tag).earlier) {
      candidate(tag).is_taken = true;
      const auto [block, is_firm] = candidate(tag).lead;
      if (!node || !is_firm || !graph_.claim(*node, block)) search_.heap->mark_in_use(block);
    }
    return node;
  }

  std::optional<NodeId> class_node(int64_t tag) noexcept {
    if (tag >= 0) return std::nullopt;
    const auto key = static_cast<uint64_t>(tag);
    const std::optional<NodeId> known = graph_.find(key);
    return known ? known : graph_.add(key, key, search_.anchor_for(classes_.name(tag)));
  }

  std::optional<NodeId> referrer_node(NodeId of, int64_t class_tag, int64_t* tag) noexcept {
    if (*tag < 0) return std::nullopt;
    if (*tag && *tag < kFirstCandidateTag) return *tag - 1;
    const Anchor anchor = classes_.is_thread(class_tag) ? Anchor::kThread : Anchor::kNone;
    const std::optional<NodeId> node =
        *tag ? make_owner(*tag) : graph_.add_referrer(of, 0, static_cast<uint64_t>(class_tag), anchor);
    *tag = node ? tag_of(*node) : 0;
    return node;
  }

  void link(NodeId to, ReferenceKind kind, const ReferenceInfo* info, int64_t class_tag, int64_t* tag) noexcept {
    std::optional<NodeId> from;
    uint64_t slot = 0;
    if (kind == kFieldReference || kind == kElementReference) {
      from = referrer_node(to, class_tag, tag);
      slot = kind == kFieldReference ? static_cast<uint64_t>(info->index) : kElementSlot;
    } else if (kind == kStaticReference || kind == kConstantReference) {
      from = class_node(*tag);
      slot = kind == kStaticReference ? static_cast<uint64_t>(info->index) : kConstantSlot;
    } else if (kind == kStackReference || kind == kJniLocalReference) {
      from = locals_;
      slot = reinterpret_cast<uintptr_t>(info->local.method);
    } else if (kind == kJniGlobalReference) {
      from = handles_;
    }
    if (from) graph_.link(*from, to, slot);
  }

  // HotSpot crashes if it is asked to visit a virtual thread whose constructor has not ended. Only a stack and that
  // thread's own parts lead to such a one, and a thread that has started is also reached in other ways.
  bool may_be_half_made(ReferenceKind kind, int64_t class_tag, int64_t referrer_class_tag) const noexcept {
    return classes_.is_thread(class_tag) && classes_.name(class_tag) == "java.lang.VirtualThread" &&
           kind != kThreadReference &&
           (referrer_class_tag == 0 || classes_.name(referrer_class_tag).starts_with("java.lang.VirtualThread$"));
  }

  static int32_t on_strong_reference(ReferenceKind kind, const ReferenceInfo* info, int64_t class_tag,
                                     int64_t referrer_class_tag, int64_t, int64_t* tag, int64_t* referrer_tag,
                                     int32_t length, void* context) {
    auto& walk = *static_cast<HeapWalk*>(context);
    if (kind == kFieldReference && walk.classes_.strength_of(referrer_class_tag, info->index) != Strength::kStrong)
      return 0;
    const bool is_link = walk.chain_ && class_tag == walk.chain_ && referrer_class_tag == class_tag;
    if (*tag >= kFirstCandidateTag || (*tag == 0 && (is_link || walk.may_replace_dead_end(class_tag, length)))) {
      const auto node = *tag ? walk.make_owner(*tag) : walk.graph_.add(0, static_cast<uint64_t>(class_tag));
      *tag = node ? tag_of(*node) : 0;
    }
    if (*tag > 0 && walk.graph_.is_open(static_cast<NodeId>(*tag - 1)))
      walk.link(static_cast<NodeId>(*tag - 1), kind, info, referrer_class_tag, referrer_tag);
    return walk.unless_late(walk.may_be_half_made(kind, class_tag, referrer_class_tag) ? 0 : kVisitObjects);
  }

  static int32_t on_any_reference(ReferenceKind kind, const ReferenceInfo* info, int64_t class_tag,
                                  int64_t referrer_class_tag, int64_t, int64_t* tag, int64_t*, int32_t, void* context) {
    auto& walk = *static_cast<HeapWalk*>(context);
    const Strength strength =
        kind == kFieldReference ? walk.classes_.strength_of(referrer_class_tag, info->index) : Strength::kStrong;
    if (*tag >= kFirstCandidateTag) {
      walk.candidate(*tag).is_awaited |= strength == Strength::kPhantom;
      walk.candidate(*tag).is_kept_by_collector |= strength <= Strength::kCollector;
    }
    const bool goes_on =
        strength <= Strength::kCollector && !walk.may_be_half_made(kind, class_tag, referrer_class_tag);
    return walk.unless_late(goes_on ? kVisitObjects : 0);
  }

  // A dead wrapper's memory is freed only if a cleaner or finalizer has its address. And one that its own cleaner
  // refers to never dies.
  void find_the_dead() {
    follow(on_any_reference);
    for (int64_t tag = kFirstCandidateTag; tag - kFirstCandidateTag < std::ssize(candidates_); ++tag) {
      const std::optional<NodeId> node = candidate(tag).is_kept_by_collector ? make_owner(tag) : std::nullopt;
      if (!node) continue;
      const Anchor anchor = candidate(tag).is_awaited ? Anchor::kNone : Anchor::kCollector;
      graph_.nodes()[*node].anchor = anchor;
      graph_.nodes()[*node].is_complete = true;
      if (anchor == Anchor::kNone && handles_) graph_.link(*handles_, *node, kCleanerSlot);
    }
  }

  Interface* tools_;
  holders::Search& search_;
  holders::Graph& graph_;
  Classes classes_;
  Naming naming_;
  const std::optional<NodeId> locals_ = graph_.add(0, 0, Anchor::kLocal);
  const std::optional<NodeId> handles_ = graph_.add(0, 0, Anchor::kHandle);
  PageVector<Candidate> candidates_;
  Clock::time_point deadline_;
  uint64_t calls_ = 0;
  bool is_too_long_ = false;
  bool is_second_search_ = false;
  int64_t chain_ = 0;
  int second_looks_ = 3;
  std::vector<std::pair<uint64_t, uint32_t>> replaced_;
  size_t spare_nodes_ = 0;
  Duration last_pause_{};
};

// Leaving drops the thread's references, and disposing of the environment its tags.
class Attachment {
 public:
  explicit Attachment(Interface* vm) : vm_(vm) {
    const AttachArguments arguments{kJniVersion, "tenure", nullptr};
    if (kAttachCurrentThreadAsDaemon(vm, &jni, &arguments) != 0) throw GaveUp("The JVM takes no further thread.");
    if (kGetEnv(vm, &tools, kJvmtiVersion) != 0) tools = nullptr;
  }
  Attachment(const Attachment&) = delete;
  ~Attachment() {
    if (tools) kDisposeEnvironment(tools);
    kDetachCurrentThread(vm_);
  }

  Interface* jni = nullptr;
  Interface* tools = nullptr;

 private:
  Interface* vm_;
};

}  // namespace

void walk_heap(Interface* vm, holders::Search& search) {
  const Attachment attachment(vm);
  search.has_entered = true;
  if (!attachment.tools || kAddCapabilities(attachment.tools, &kTags) != 0)
    throw GaveUp("This JVM does not let JVMTI walk its heap.");
  HeapWalk(attachment.tools, attachment.jni, search).run();
}

void collect_heap(Interface* vm, holders::Search& search) {
  const Attachment attachment(vm);
  search.has_entered = true;
  const Clock::time_point began = Clock::now();
  if (!attachment.tools || kForceGarbageCollection(attachment.tools) != 0) throw GaveUp("The JVM made no collection.");
  search.note_pause(Clock::now() - began);
}

}  // namespace tenure::runtimes::java
