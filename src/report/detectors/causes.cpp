#include "report/detectors/causes.hpp"

#include <algorithm>

#include "base/sorting.hpp"
#include "engines/registry.hpp"
#include "report/detectors/spaces.hpp"

namespace tenure::report {
namespace {

using record::Accuracy;
using record::Level;

// Objects are made of the pool's or a driver's blocks, and all of those of what malloc and mmap give.
int rank_of(const Finding& finding) {
  const Level level = finding.containment.level;
  return level == Level::kSystem ? 0 : level == Level::kPoolBlocks || level == Level::kDriver ? 1 : 2;
}

bool passes_through_engine_of(const Finding& blocks, const Finding& objects) {
  return std::ranges::any_of(blocks.stack, [&](const Frame& frame) {
    const engines::Descriptor* engine = engines::engine_of_module(frame.module);
    return engine && objects.containment.involves(engine->name);
  });
}

// An engine's leaked objects also show as growth in what the engine allocates from, often at an innocent line.
bool is_seen_again(const Finding& lower, const Finding& upper) {
  const Level level = lower.containment.level;
  const bool same_site = lower.site && lower.site == upper.site;
  // A binding may adopt an engine's object under a pointer of its own.
  if (lower.origin == record::Origin::kLibrary && level != Level::kPoolBlocks) {
    return lower.accuracy == Accuracy::kDeclared && !upper.containment.engine.empty() &&
           upper.origin == record::Origin::kAgent &&
           (lower.site ? same_site : level == Level::kWrapper && lower.space == upper.space);
  }
  if (rank_of(lower) >= rank_of(upper)) return false;
  if (level == Level::kPoolBlocks)
    return same_site || lower.containment.allocating_engine() == upper.containment.allocating_engine();
  if (level == Level::kDriver) return same_site || lower.space == upper.space;
  // The program's own objects, and those that borrow, may be made of any block.
  const bool may_be_inside = upper.origin == record::Origin::kLibrary || upper.borrowed_bytes > 0;
  return (same_site && may_be_inside) || passes_through_engine_of(lower, upper);
}

// An object may have more on a device than it tells of: a session its weights, and a context cuBLAS's workspace.
void note_drivers_excess(const std::vector<Finding>& before, std::vector<Finding>& leaks) {
  const auto bytes_at = [](const std::vector<Finding>& findings, const std::string& space, Level level) {
    uint64_t bytes = 0;
    for (const Finding& one : findings)
      bytes += one.space == space && one.containment.level == level ? one.live_bytes : 0;
    return bytes;
  };
  for (Finding& leak : leaks) {
    if (leak.containment.level != Level::kObject) continue;
    for (const Finding& blocks : before) {
      if (blocks.containment.level == Level::kDriver && is_device(blocks.space) && leak.site &&
          blocks.site == leak.site && bytes_at(before, blocks.space, Level::kObject) == 0)
        leak.related.push_back({"and on " + blocks.space, blocks.type, "", blocks.live_bytes});
    }
    const uint64_t dropped = bytes_at(before, leak.space, Level::kDriver) - bytes_at(leaks, leak.space, Level::kDriver);
    const uint64_t objects = bytes_at(leaks, leak.space, Level::kObject);
    if (dropped > 2 * objects && leak.live_bytes > objects / 2)
      leak.related.push_back({"the driver's blocks grew to", "", "", dropped});
  }
}

void drop_repeats(std::vector<Finding>& leaks) {
  std::vector<Finding> objects;
  std::ranges::copy_if(leaks, std::back_inserter(objects), [](const Finding& one) { return rank_of(one) > 0; });
  std::erase_if(leaks, [&](const Finding& lower) {
    if (rank_of(lower) == 2 && lower.accuracy != Accuracy::kDeclared) return false;
    bool is_seen = false;
    bool is_at_same_site = false;
    uint64_t explained = 0;
    for (const Finding& upper : objects) {
      if (!is_seen_again(lower, upper)) continue;
      is_seen = true;
      is_at_same_site |= lower.site == upper.site;
      explained += upper.live_bytes;
    }
    // A few tiny objects do not explain what the same engine takes elsewhere.
    return is_seen && ((rank_of(lower) > 0 && lower.containment.level != Level::kDriver) || is_at_same_site ||
                       explained >= lower.live_bytes / 4);
  });
  note_drivers_excess(objects, leaks);
}

// A library's workers have no frame of the program. If one leaking line calls into that library, they work for it.
bool works_for(const Finding& worker, const Finding& caller) {
  if (worker.site || !caller.site || rank_of(worker) > 0) return false;
  const auto in_library = std::ranges::find_if(worker.stack, [](const Frame& frame) {
    const runtimes::Author author = engines::author_of_module(frame.module);
    return !frame.module.empty() && (author == runtimes::Author::kUser || author == runtimes::Author::kLibrary);
  });
  return in_library != worker.stack.end() && std::ranges::count(caller.stack, in_library->module, &Frame::module) > 0;
}

Related as_part(const Finding& leak) { return {"of which", leak.type, leak.name, leak.live_bytes}; }

}  // namespace

void absorb(Finding& whole, const Finding& part) {
  // An estimate that adds little would only spoil an exact figure.
  if (part.accuracy > whole.accuracy && part.live_bytes < whole.live_bytes / 10) return;
  if (part.type != whole.type) {
    if (std::ranges::count(whole.related, "of which", &Related::role) == 0) whole.related.push_back(as_part(whole));
    whole.related.push_back(as_part(part));
  } else {
    whole.live_count += part.live_count;
    whole.count_per_second += part.count_per_second;
  }
  whole.series.insert(whole.series.end(), part.series.begin(), part.series.end());
  std::ranges::sort(whole.series);
  whole.live_bytes += part.live_bytes;
  whole.borrowed_bytes += part.borrowed_bytes;
  whole.bytes_per_second += part.bytes_per_second;
  whole.accuracy = std::max(whole.accuracy, part.accuracy);
  whole.is_inferred |= part.is_inferred || !part.site;
}

void join_by_cause(std::vector<Finding>& leaks) {
  drop_repeats(leaks);
  // The finding keeps the type that the user knows best.
  sort_stably(leaks, std::greater{},
              [](const Finding& one) { return std::tuple(one.site.has_value(), rank_of(one), one.live_bytes); });
  std::vector<Finding> causes;
  for (Finding& leak : leaks) {
    const auto is_its_cause = [&](const Finding& cause) {
      return cause.space == leak.space && cause.origin == leak.origin &&
             (leak.site ? leak.site == cause.site : works_for(leak, cause));
    };
    if (std::ranges::count_if(causes, is_its_cause) == 1) {
      absorb(*std::ranges::find_if(causes, is_its_cause), leak);
    } else {
      causes.push_back(std::move(leak));
    }
  }
  leaks = std::move(causes);
}

}  // namespace tenure::report
