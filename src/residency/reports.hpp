// How a set of models appears in reports, refusals and findings. Users' text comes out printable.
#pragma once

#include "residency/state.hpp"

namespace tenure::residency {

// `Models "name"`.
std::string label(const SetState& set);

lifetime::Report describe(const SetState& set, Time now);
lifetime::Report describe_refusal(const SetState& set, const Request& request, Time now);
std::pair<tenure_status, lifetime::Report> describe_timeout(const SetState& set, const Request& request, Time now);
lifetime::Report describe_failed_unload(const SetState& set, const Request& request, Time now);
lifetime::Report describe_failed_load(const Version& version, const Job& job);

record::Incident incident_of_refusal(const lifetime::Report& report, StackId site);
// Those that have outlasted a collection.
std::vector<record::Incident> incidents_of_remnants(const SetState& set);

}  // namespace tenure::residency
