#include "report/detectors/detectors.hpp"

#include <algorithm>

#include "report/series/owners.hpp"

namespace tenure::report {

bool Analysis::has_finding_on(std::span<const uint32_t> series) const {
  return std::ranges::any_of(findings, [&](const Finding& finding) { return overlap(finding.series, series); });
}

Finding Analysis::describe(const char* kind, const record::SeriesKey& key) const {
  auto [site, stack] = sites.copy_of(key.stack);
  const auto hand_over = std::ranges::find(stack, kHandOver, &Frame::function);
  const bool is_inferred = site && std::find(hand_over, stack.end(), *site) != stack.end();
  return {.kind = kind,
          .pid = process.process.pid,
          .type = key.type,
          .space = key.space,
          .scope = key.scope,
          .accuracy = key.accuracy,
          .origin = key.origin,
          .containment = containment_of(key),
          .site = std::move(site),
          .stack = std::move(stack),
          .is_inferred = is_inferred};
}

}  // namespace tenure::report
