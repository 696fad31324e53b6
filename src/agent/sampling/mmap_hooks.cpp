// mmap and its kin. An allocator calls mmap while it holds its own locks, so nothing here calls malloc under ours.
#include "agent/sampling/mmap_hooks.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdarg>

#include "agent/sampling/mapped_files.hpp"
#include "agent/sampling/refusals.hpp"
#include "base/cpu.hpp"
#include "base/native_stack.hpp"
#include "base/system.hpp"
#include "hook/barrier.hpp"
#include "hook/meter.hpp"
#include "hook/next.hpp"

namespace tenure::agent {
namespace {

using hook::Unsampled;

using cpu::page_size;

constinit hook::Next<void*(void*, size_t, int, int, int, off_t)> next_mmap("mmap");
constinit hook::Next<int(void*, size_t)> next_munmap("munmap");
constinit hook::Next<void*(void*, size_t, size_t, int, ...)> next_mremap("mremap");

proc::Range pages_of(const void* address, size_t bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  return {begin, begin + ((bytes + page_size() - 1) & ~(page_size() - 1))};
}

// The pool above it asks for ever larger pieces, and keeps them.
class Pages final : public std::pmr::memory_resource {
 public:
  std::array<proc::Range, 64> first_pieces{};

 private:
  void* do_allocate(size_t bytes, size_t) override {
    void* pages = system::map_pages(bytes);
    if (!pages) throw std::bad_alloc();
    const auto unused = std::ranges::find(first_pieces, 0U, &proc::Range::begin);
    if (unused != first_pieces.end()) *unused = pages_of(pages, bytes);
    return pages;
  }
  void do_deallocate(void* pages, size_t bytes, size_t) override { system::unmap_pages(pages, bytes); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

struct Pick {
  StackId stack;
  double weight;
  uint64_t number;  // in the order of picking
  Clock::time_point born;

  bool operator==(const Pick&) const = default;
};

struct Mappings {
  std::mutex mutex;
  Pages pages;
  std::pmr::unsynchronized_pool_resource memory{{.largest_required_pool_block = 256}, &pages};
  IntervalMap<Author> authors{&memory};
  IntervalMap<Pick> picks{&memory};
  IntervalMap<MappedFile> files{&memory};
  uint64_t picked = 0;
};

constinit void** mappings_word = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local Countdown countdown;
// A signal handler may map memory while its thread holds the lock.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool locked = false;

template <class Work>
void with_mappings(Work work) {
  auto* mappings = mappings_word ? static_cast<Mappings*>(*mappings_word) : nullptr;
  if (!mappings || locked) return;
  locked = true;
  hook::observe([&] {
    const std::lock_guard lock(mappings->mutex);
    work(*mappings);
  });
  locked = false;
}

template <class Value>
std::vector<Interval<Value>> copy_of(IntervalMap<Value> Mappings::* map, uint64_t* picked = nullptr) {
  size_t size = 0;
  with_mappings([&](Mappings& mappings) { size = (mappings.*map).size(); });
  std::vector<Interval<Value>> copy;
  copy.reserve(size + 256);
  with_mappings([&](Mappings& mappings) {
    if (picked) *picked = mappings.picked;
    (mappings.*map).for_each(0, UINTPTR_MAX, [&](const Interval<Value>& range) {
      if (copy.size() < copy.capacity()) copy.push_back(range);
    });
  });
  return copy;
}

void forget(Mappings& mappings, const void* address, size_t bytes) {
  const auto [begin, end] = pages_of(address, bytes);
  mappings.authors.erase(begin, end);
  mappings.picks.erase(begin, end);
  mappings.files.for_each(begin, end, [](const Interval<MappedFile>& part) {
    if (part.value.is_included) hook::Meter::add(-static_cast<int64_t>(part.end - part.begin));
  });
  mappings.files.erase(begin, end);
}

// A runtime's heap, an allocator's and tenure's are accounted for in other ways; a bare reservation holds nothing.
void enter(void* address, size_t bytes, bool accessible, Author author, const void* caller) {
  const auto [begin, end] = pages_of(address, bytes);
  Pick pick{};
  if (author == Author::kUser && accessible && !Unsampled::depth && countdown.passes(end - begin)) {
    hook::observe([&] {
      pick.weight = countdown.restart(end - begin);
      // A handler may map memory, having interrupted malloc. Naming a new stack would call malloc again.
      if (pick.weight == 0 || in_signal_handler()) return;
      pick.stack = sampled_stack(caller, author).id;
      wake_for_sample(end - begin, author);
    });
  }
  with_mappings([&](Mappings& mappings) {
    forget(mappings, address, bytes);
    mappings.authors.assign(begin, end, author);
    if (pick.weight == 0) return;
    pick.number = ++mappings.picked;
    pick.born = Clock::now();
    mappings.picks.assign(begin, end, pick);
  });
}

void keep_file(void* address, size_t bytes, MappedFile file) {
  const auto [begin, end] = pages_of(address, bytes);
  with_mappings([&](Mappings& mappings) {
    if (!file.number) file.number = ++mappings.picked;
    mappings.files.assign(begin, end, file);
    if (file.is_included) hook::Meter::add(static_cast<int64_t>(end - begin));
  });
}

// A runtime maps its own archives and assemblies. Small mappings are sampled, since a name and a stack cost more than
// the mapping does.
void enter_file(void* address, size_t bytes, int descriptor, off_t offset, const void* caller) {
  constexpr size_t kAlwaysPicked = kMiB;
  MappedFile file{.is_included = hook::MappingsIncluded::depth > 0};
  const bool is_sampled = bytes < kAlwaysPicked && !file.is_included;
  if (Unsampled::depth || (is_sampled && !countdown.passes(bytes))) return;
  size_t length = 0;
  hook::observe([&] {
    if (is_sampled) file.weight = countdown.restart(bytes);
    const Author author = author_at(caller);
    if (file.weight == 0 || (author != Author::kUser && author != Author::kInterpreter)) return;
    length = bytes_in_file(descriptor, offset, bytes);
    if (length == 0 || file.is_included) return;
    file.name = name_of_file(descriptor);
    if (is_code(file.name)) length = 0;
    if (length == 0 || in_signal_handler()) return;
    file.stack = sampled_stack(caller, author).id;
    file.model = model_in(file.name, descriptor, offset, length, caller);
    file.born = Clock::now();
    wake_for_sample(length, author);
  });
  if (length) keep_file(address, length, file);
}

void* map(void* hint, size_t bytes, int protection, int flags, int file, off_t offset, const void* caller) {
  void* address = next_mmap.get()(hint, bytes, protection, flags, file, offset);
  if (address == MAP_FAILED && errno == ENOMEM && protection != PROT_NONE && mappings_word)
    note_refusal(record::kMapping, bytes, caller);
  if (address == MAP_FAILED || !mappings_word || !*mappings_word) return address;
  if (flags & MAP_ANONYMOUS) {
    enter(address, bytes, protection != PROT_NONE, author_at(caller), caller);
    return address;
  }
  if (flags & MAP_FIXED) with_mappings([&](Mappings& mappings) { forget(mappings, address, bytes); });
  // Code is a loader's business.
  if (protection != PROT_NONE && !(protection & PROT_EXEC)) enter_file(address, bytes, file, offset, caller);
  return address;
}

class SampledMappings final : public record::Source {
 public:
  SampledMappings() {
    next_mmap.get();
    next_munmap.get();
    next_mremap.get();
    mappings_word = system::allocate_fork_cleared_page(mappings_);
  }

  void contribute(record::Snapshot& snapshot) override {
    const uint64_t old_up_to = picked_;
    std::map<StackId, record::Reading> by_stack;
    for (const auto& [begin, end, pick] : copy_of(&Mappings::picks, &picked_)) {
      const auto bytes = static_cast<uint64_t>(pick.weight * static_cast<double>(end - begin));
      const auto count = static_cast<uint64_t>(std::lround(pick.weight));
      const bool young = pick.number > old_up_to;
      by_stack[pick.stack] += {count, bytes, young ? count : 0, young ? bytes : 0};
    }
    using enum record::Accuracy;
    for (const auto& [stack, reading] : by_stack) snapshot.rows.push_back({key_of(stack), reading});
    files_.contribute(copy_of(&Mappings::files), old_up_to, snapshot);
    snapshot.rows.push_back({{.type = record::kActivity, .accuracy = kSampled}, {.count = picked_}});
  }

  void list(const hook::Census& census) {
    const auto visit = [&](const record::SeriesKey& key, const auto& mapping) {
      const auto& [begin, end, what] = mapping;
      const auto bytes = static_cast<uint64_t>(what.weight * static_cast<double>(end - begin));
      if (const std::optional<uint32_t> series = census.wants(key))
        census.visit(*series,
                     {begin, end - begin, static_cast<uint64_t>(std::lround(what.weight)), bytes, what.born, true});
    };
    for (const Interval<Pick>& pick : copy_of(&Mappings::picks)) visit(key_of(pick.value.stack), pick);
    for (const Interval<MappedFile>& file : copy_of(&Mappings::files)) {
      if (!file.value.is_included) visit(files_.key_of(file.value), file);
    }
  }

  void forget() override {
    if (!mappings_) return;
    locked = true;
    const std::lock_guard lock(mappings_->mutex);
    mappings_->authors.erase(0, UINTPTR_MAX);
    mappings_->picks.erase(0, UINTPTR_MAX);
    mappings_->files.erase(0, UINTPTR_MAX);
    locked = false;
  }

  void before_fork() override {}

  // The lock is not held across fork, since an allocator's own fork handler may be waiting on a thread that maps.
  void after_fork(bool in_child) override {
    if (!in_child) return;
    if (mappings_ && mappings_->mutex.try_lock()) {
      mappings_->mutex.unlock();
    } else {
      mappings_ = hook::make_or_null<Mappings>();
    }
    *mappings_word = mappings_;
  }

 private:
  static record::SeriesKey key_of(StackId stack) {
    return {.subject = record::Subject::kObjects,
            .type = record::kMapping.name,
            .stack = stack,
            .accuracy = record::Accuracy::kSampled,
            .containment = record::kMapping.containment()};
  }

  Mappings* mappings_ = new Mappings;
  uint64_t picked_ = 0;
  FileSeries files_;
};

}  // namespace

void start_sampling_mmap() { hook::source<SampledMappings>(); }

void note_earlier_mapping(proc::Range range, Author author) {
  with_mappings([&](Mappings& mappings) { mappings.authors.assign(range.begin, range.end, author); });
}

void list_sampled_mappings(const hook::Census& census) { hook::source<SampledMappings>().list(census); }

std::vector<proc::Range> pages_about_mappings() {
  decltype(Pages::first_pieces) pieces{};
  with_mappings([&](Mappings& mappings) { pieces = mappings.pages.first_pieces; });
  return {pieces.begin(), pieces.end()};
}

std::vector<Interval<Author>> anonymous_mappings() { return copy_of(&Mappings::authors); }

}  // namespace tenure::agent

using namespace tenure::agent;

#pragma GCC visibility push(default)
extern "C" {

void* mmap(void* hint, size_t bytes, int protection, int flags, int file, off_t offset) noexcept {
  return map(hint, bytes, protection, flags, file, offset, __builtin_return_address(0));
}

void* mmap64(void* hint, size_t bytes, int protection, int flags, int file, off64_t offset) noexcept {
  return map(hint, bytes, protection, flags, file, offset, __builtin_return_address(0));
}

int munmap(void* address, size_t bytes) noexcept {
  if (reinterpret_cast<uintptr_t>(address) % page_size() == 0) {
    with_mappings([&](Mappings& mappings) { forget(mappings, address, bytes); });
  }
  return next_munmap.get()(address, bytes);
}

void* mremap(void* address, size_t old_bytes, size_t bytes, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  constexpr int kDontUnmap = 4;  // older headers lack it
  void* target = flags & (MREMAP_FIXED | kDontUnmap) ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  std::optional<Author> author;
  std::optional<MappedFile> file;
  with_mappings([&](Mappings& mappings) {
    if (const Author* known = mappings.authors.at(reinterpret_cast<uintptr_t>(address))) author = *known;
    if (const MappedFile* known = mappings.files.at(reinterpret_cast<uintptr_t>(address))) file = *known;
    forget(mappings, address, old_bytes);
  });
  void* moved = next_mremap.get()(address, old_bytes, bytes, flags, target);
  const bool failed = moved == MAP_FAILED;
  if (author) enter(failed ? address : moved, failed ? old_bytes : bytes, true, *author, __builtin_return_address(0));
  if (file) keep_file(failed ? address : moved, failed ? old_bytes : bytes, *file);
  return moved;
}
}
#pragma GCC visibility pop
