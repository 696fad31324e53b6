#include "report/detectors.hpp"

#include "report/owners.hpp"

namespace tenure::report {

Finding& Analysis::add(const char* kind, const record::SeriesKey& key) {
  auto [site, stack] = sites.copy_of(key.stack);
  return findings.emplace_back(Finding{.kind = kind,
                                       .pid = process.process.pid,
                                       .type = key.type,
                                       .space = key.space,
                                       .scope = key.scope,
                                       .accuracy = key.accuracy,
                                       .origin = key.origin,
                                       .containment = containment_of(key),
                                       .site = std::move(site),
                                       .stack = std::move(stack)});
}

}  // namespace tenure::report
