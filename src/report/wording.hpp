// The sentences that every format shares. They may hold the user's text, so they are not yet safe to print.
#pragma once

#include <string>

#include "report/report.hpp"

namespace tenure::report {

// A rate, rounded. A damaged recording can give one that no integer holds.
uint64_t whole(double rate);

// What the verdict means for this run.
std::string explain_verdict(const Report& report);

// How it died and what led to that, or when it will reach its limit. Empty if neither applies.
std::string describe_end(const ProcessReport& process, const Report& report);

// What was found, how many and how large.
std::string headline(const Finding& finding);

// How fast it grows, and anything else that the figures need.
std::string particulars(const Finding& finding);

std::string describe(const Related& related);
std::string describe(const RuleUse& use);

// "4711", with " on HOST" where the report has several hosts.
std::string process_name(const ProcessReport& process, const Report& report);
// "process 4711", or "3 of 8 processes".
std::string whereabouts(const Finding& finding, const Report& report);
std::string describe(const Share& share, const Report& report);

std::string describe_part(const std::string& part, const std::string& space);

// The program and its telling arguments, cut to a line.
std::string short_command(const std::vector<std::string>& command);

}  // namespace tenure::report
