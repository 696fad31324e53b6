#include <algorithm>

#include "base/text.hpp"
#include "engines/registry.hpp"
#include "report/detectors/detectors.hpp"
#include "report/detectors/libraries.hpp"
#include "report/detectors/spaces.hpp"
#include "report/holder_wording.hpp"

namespace tenure::report {
namespace {

using engines::Advice;
using enum Language;

// For what no engine has advice on.
constexpr Advice kAdvice[] = {
    {kLeak, &record::kMallocBlock, kPython,
     "Something keeps what this line makes: look for a list, dict or cache that is never emptied."},
    {kLeak, &record::kMallocBlock, kJava,
     "Native code allocates this during the call. Close or free what this line makes or adds to, best with "
     "try-with-resources, and remove it from what keeps it."},
    {kLeak, &record::kMallocBlock, kCSharp,
     "Native code allocates this during the call. Dispose or free what this line makes or adds to, best with `using`, "
     "and remove it from what keeps it."},
    {kLeak, &record::kMapping, kPython,
     "Something keeps what this line makes, or a view of it: look for a list, dict or cache that is never emptied."},
    {kLeak, &record::kMapping, kJava, "Close what this line maps, or map it once and share that."},
    {kLeak, &record::kMapping, kCSharp, "Dispose what this line maps, or map it once and share that."},
    {kLeak,
     &record::kMallocBlock,
     {},
     "Free or delete what this line allocates. If it fills a cache, give the cache a limit."},
    {kLeak, &record::kMapping, {}, "Call munmap on what this line maps, with its whole length."},
    {kLeak, {}, kJava, "Close what this line makes once it is no longer needed, best with try-with-resources."},
    {kLeak, {}, kCSharp, "Dispose what this line makes once it is no longer needed, best with `using`."},
    {kLeak, {}, kPython, "Close what this line makes, best in a `with` block, or drop the references that keep it."},
    {kLeak, {}, {}, "Release what this line makes once it is no longer needed."},

    {kMallocRetention,
     {},
     {},
     "This is no leak, and malloc will use it again. To give it back, call malloc_trim(0) after a burst or an unload; "
     "in Java, run `jcmd PID System.trim_native_heap`. Starting with MALLOC_ARENA_MAX=2 and "
     "MALLOC_MMAP_THRESHOLD_=131072 makes glibc keep less."},
    {kPeak,
     {},
     {},
     "This is no leak. If that is too much, do the work in smaller batches, or limit the size of a request."},
    {kDoubleRelease,
     {},
     {},
     "Give the object one owner, and release it there alone. Until then, `tenure run --guard` keeps the process alive "
     "and shows both releases."},
    {kReleaseInUse,
     {},
     {},
     "Release the object only when every call that uses it has returned: wait for those calls, or count its users."},
    {kHeldAfterClose, {}, {}, "Close the holders listed here. The memory is freed as soon as the last one lets go."},
    {kOutOfMemory, {}, {}, "Close the largest holders first, ask for less at a time, or raise the limit."},
};

constexpr std::string_view kScopeAdvice =
    " Or make it in a scope that ends with the request, and seal the long-lived scope so that a slip fails at once.";

constexpr std::string_view kModelAdvice =
    "Release each lease, keep no reference to a model or its parts outside one, and give the model an unloader if it "
    "needs one. Its bytes count against the budget until they come back.";

constexpr std::string_view kNoSiteAdvice =
    "Make these in a scope that ends with the request, or close each when it is no longer needed.";

// For a part of the account.
constexpr std::pair<std::string_view, std::string_view> kGrowthAdvice[] = {
    {"malloc_live", "Look for what the growing sites have in common, in the flame graph of --format html."},
    {"other_mappings",
     "A large mapping is filling up, as under a library's own allocator. Have that library use malloc, and tenure can "
     "name the line: for Arrow, set ARROW_DEFAULT_MEMORY_POOL=system."},
    {"thread_stacks", "Threads are started and do not end. Use a pool of a fixed size."},
    {"unknown_regions",
     "Threads that end keep their stacks until they are joined. Join or detach each thread. If there are none, the "
     "program maps memory without the C library."},
    {"shared_memory", "Detach and remove the shared segments that are no longer needed, and unmap such files."},
    {"written_file_pages", "Writing to a private mapping of a file copies its pages. Unmap it, or map it shared."},
    {"managed_heap",
     "The program keeps ever more of its own objects, which is no native memory. Compare two snapshots of the heap: "
     "with `jcmd PID GC.class_histogram`, dotnet-gcdump or tracemalloc."},
    {"tenure_pool", "Give the pool a limit with --budget."},
    {kMallocFreePart, "malloc cannot use its free memory again. Start with MALLOC_ARENA_MAX=2, or preload jemalloc."}};

constexpr std::string_view kInsideEngineAdvice =
    "The engine allocates this during the call. Release everything that the call returns. If you do, it may be a cache "
    "that the engine keeps for each input shape: pad inputs to a few shapes and see whether the growth ends.";

// Empty unless it is a leak of what an engine took from the system for itself.
std::string advice_inside_engine(const Finding& finding) {
  std::string text;
  if (finding.kind != kLeak || finding.containment.level != record::Level::kSystem) return text;
  for (const Frame& frame : finding.stack) {
    const engines::Descriptor* engine = engines::engine_of_module(frame.module);
    if (engine && text.empty()) text = kInsideEngineAdvice;
    if (engine && text.find(engine->inner_caches) == std::string::npos) text.append(" ").append(engine->inner_caches);
  }
  return text;
}

const Advice* first_that_fits(std::span<const Advice> table, const Finding& finding) {
  const Language language = language_of(finding);
  const auto found = std::ranges::find_if(table, [&](const Advice& advice) {
    return advice.kind == finding.kind && (!advice.type || advice.type->name == finding.type) &&
           advice.language.value_or(language) == language && (!advice.is_for_devices || is_device(finding.space));
  });
  return found == table.end() ? nullptr : &*found;
}

std::string advice_for_type(const Finding& finding) {
  if (const std::string_view known = library_advice(finding); !known.empty()) return std::string(known);
  if (std::string inside = advice_inside_engine(finding); !inside.empty()) return inside;
  const engines::Descriptor* engine = engines::engine_named(finding.containment.engine);
  const Advice* advice = engine ? first_that_fits(engine->advice, finding) : nullptr;
  if (!advice) {
    advice = first_that_fits(kAdvice, finding);
    if (!advice) return {};
    if (finding.kind == kLeak && finding.stack.empty() && !advice->type) return std::string(kNoSiteAdvice);
  }
  if (const size_t gap = advice->text.find("{}"); advice->is_for_devices && gap != std::string_view::npos)
    return std::string(advice->text).replace(gap, 2, finding.space.substr(finding.space.find(':') + 1));
  const bool scoped = finding.kind == kLeak && finding.origin == record::Origin::kLibrary;
  if (finding.kind != kEngineCache || finding.space != "host")
    return std::string(advice->text).append(scoped ? kScopeAdvice : "");
  return strf("{} With no change to the program, `tenure run --pool` gives those {} back too.", advice->text,
              format_size(finding.live_bytes));
}

}  // namespace

std::string advice_for(const Finding& finding) {
  if (finding.kind == kGrowing) {
    const auto known = std::ranges::find(kGrowthAdvice, finding.type, [](const auto& one) { return one.first; });
    return known == std::end(kGrowthAdvice) ? "" : std::string(known->second);
  }
  if (finding.type == record::kManagedModel && finding.kind == kHeldAfterClose) return std::string(kModelAdvice);
  if (const engines::KnownCache* cache = known_cache_of(finding); cache && finding.kind == kFilling)
    return std::string(cache->advice);
  HolderAdvice advice = holder_advice(finding);
  // For plain memory in Python, there is nothing to add to the holder.
  const bool is_plain = language_of(finding) == kPython && finding.containment.level == record::Level::kSystem;
  if (is_plain && !finding.holders.empty() && finding.holders.front().state == record::HolderState::kLost)
    return "Nothing refers to this any more. Call the function that frees what this line returns, in a `finally` "
           "block.";
  if (advice.is_whole || (is_plain && !finding.keeper.empty())) return std::move(advice.text);
  return advice.text + (advice.text.empty() ? "" : " ") + advice_for_type(finding);
}

}  // namespace tenure::report
