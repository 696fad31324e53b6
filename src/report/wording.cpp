#include "report/wording.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "base/text.hpp"
#include "report/code/sites.hpp"
#include "report/merge.hpp"

namespace tenure::report {
namespace {

using record::Accuracy;

std::string amount(uint64_t bytes, Accuracy accuracy) {
  if (accuracy == Accuracy::kSampled) return strf("about {} (sampled)", format_size(bytes));
  if (bytes < kKiB) return strf("{} ({})", plural(bytes, "byte"), name_of(accuracy));
  return strf("{} ({} bytes, {})", format_size(bytes), with_commas(bytes), name_of(accuracy));
}

std::string named(const std::string& type, const std::string& name) {
  return name.empty() ? type : strf("{}{}\"{}\"", type, type.empty() ? "" : " ", name);
}

// In the largest unit of time that keeps the count from rounding to nothing.
std::string growth(const Finding& finding) {
  const double objects = finding.count_per_second;
  const auto [scale, unit] = objects == 0 || objects >= 1 ? std::pair(1.0, "a second")
                             : objects * 60 >= 1          ? std::pair(60.0, "a minute")
                                                          : std::pair(3600.0, "an hour");
  const std::string size = format_size(whole(finding.bytes_per_second * scale));
  const std::string count = plural(whole(objects * scale), "object");
  if (finding.accuracy == Accuracy::kSampled) return strf("Growing by about {} {}.", size, unit);
  if (finding.bytes_per_second == 0) return strf("Growing by {} {}.", count, unit);
  return strf("Growing by {}{} {}.", size, objects * scale >= 1 ? " and " + count : "", unit);
}

// Blocks of malloc, of which no walk has shown that they are lost or in a lasting container.
bool has_only_growth(const Finding& finding) {
  if (finding.containment.level != record::Level::kSystem) return false;
  if (finding.holders.empty()) return true;
  const record::Holder& largest = finding.holders.front();
  return largest.state == record::HolderState::kUnknown || largest.root == record::Root::kLocal;
}

}  // namespace

uint64_t whole(double rate) {
  return rate < 0x1p63 ? static_cast<uint64_t>(std::round(std::max(rate, 0.0))) : INT64_MAX;
}

std::string explain_verdict(const Report& report) {
  Duration longest{};
  for (const ProcessReport& process : report.processes) longest = std::max(longest, process.duration);
  std::set<std::string> leaks;
  for (const Finding& finding : report.findings) {
    if (finding.kind == kLeak) leaks.insert(site_key(finding));
  }
  const std::string time = format_time(longest);
  if (report.verdict != Verdict::kTooShort && report.verdict > Verdict::kRising &&
      std::ranges::any_of(report.rules, &RuleUse::findings))
    return strf("Apart from what the rules hid, no leak showed during {}.", time);
  switch (report.verdict) {
    case Verdict::kLeaking:
      return strf("{} leaked during {}.", plural(leaks.size(), "site"), time);
    case Verdict::kRising:
      return strf("Memory kept rising during {}, and no one site is to blame.", time);
    case Verdict::kRetained:
      return strf("Nothing leaked during {}, but much free memory is kept from the system.", time);
    case Verdict::kSteady:
      return strf("No leak showed during {}.", time);
    case Verdict::kTooShort:
      break;
  }
  if (const ProcessReport* unwatched = unwatched_process(report); unwatched && longest >= kShortestJudgedRun)
    return strf("Nothing grew in what was seen, but process {} could not be watched throughout.",
                unwatched->process.pid);
  if (!report.processes.empty() && report.processes.front().resident_at_attach) {
    return report.processes.front().is_seen_from_outside ? "One look shows no trend."
                                                         : "A trend takes `tenure attach` for 4 seconds or more.";
  }
  return strf("{} shows no trend. Let the program work for 4 seconds or more.", time);
}

std::string describe_end(const ProcessReport& process, const Report& report) {
  const auto time = [](double seconds) {
    return format_time(std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds)));
  };
  if (const auto& range = process.seconds_to_limit) {
    return strf("At this pace, process {} reaches its limit of {} in {} to {}.", process_name(process, report),
                format_size(process.limit_bytes), time(range->first), time(range->second));
  }
  if (!has_died(process)) return {};
  constexpr const char* kCauses[] = {"Nothing in its memory explains that.", "A leak had taken much of that.",
                                     "That was a spike, after a steady level.", "It was still loading.",
                                     "A request for memory had been refused."};
  const std::string how =
      process.fate.how == record::Fate::How::kKilledForMemory ? "was killed for lack of memory"
      : process.fate.how == record::Fate::How::kGone
          ? "ended without a normal exit, and tenure did not see how,"
          : strf("died of signal {} ({})", process.fate.number, strsignal(static_cast<int>(process.fate.number)));
  return strf("Process {} {} after {}, with {} resident{}. {}", process_name(process, report), how,
              format_time(process.duration), format_size(process.resident_at_end),
              process.limit_bytes ? " and a limit of " + format_size(process.limit_bytes) : "",
              kCauses[static_cast<size_t>(process.cause)]);
}

std::string headline(const Finding& finding) {
  const std::string bytes = amount(finding.live_bytes, finding.accuracy);
  const std::string space = finding.space == "host" ? "" : " on " + finding.space;
  const std::string what = named(finding.type, finding.name);
  const std::string times = finding.live_count > 1 ? strf(", {} times", with_commas(finding.live_count)) : "";
  if (finding.kind == kGrowing && finding.live_count)
    return strf("{} regions of memory that nobody was seen to map", with_commas(finding.live_count));
  if (finding.kind == kGrowing)
    return strf("{} has reached {}", describe_part(finding.type, finding.space), format_size(finding.live_bytes));
  if (finding.kind == kPeak) return strf("{} held {}{} more than usual", what, bytes, space);
  if (finding.kind == kDuplicateModel) {
    const std::string model = finding.name.empty() ? "one model" : strf("\"{}\"", finding.name);
    return strf("{} copies of {} are alive, as {}: {}{}", with_commas(finding.live_count), model, finding.type, bytes,
                space);
  }
  if (finding.kind == kLeak || finding.kind == kUncollected || finding.kind == kFilling || finding.kind == kInUse ||
      finding.kind.empty()) {
    if (finding.accuracy == Accuracy::kSampled && finding.containment.level == record::Level::kSystem)
      return strf("{} holds {}{}", what, bytes, space);
    const char* noun = finding.containment.level == record::Level::kDriver ? "block" : "object";
    std::string objects = plural(finding.live_count, finding.type + " " + noun);
    if (!finding.name.empty()) objects += strf(" named \"{}\"", finding.name);
    return finding.live_bytes ? strf("{}, {}{}", objects, bytes, space) : objects;
  }
  if (finding.kind == kEngineCache) {
    return strf("{} is free inside {}'s cache{}", format_size(finding.live_bytes), finding.type, space);
  }
  if (finding.kind == kMallocRetention) return strf("{} is free inside malloc", format_size(finding.live_bytes));
  if (finding.kind == kHeldAfterClose)
    return strf("{} was closed but is still held{}: {}{}", what, times, bytes, space);
  if (finding.kind == kOutOfMemory)
    return strf("a request for {}{} was refused{}: {}", format_size(finding.live_bytes), space, times, what);
  if (finding.kind == kDoubleRelease) return strf("{} was released a second time{}", what, times);
  if (finding.kind == kReleaseInUse) return strf("{} was released while it was still in use{}", what, times);
  return strf("{}{}: {}{}", what, times, bytes, space);
}

std::string particulars(const Finding& finding) {
  std::string text;
  const auto add = [&](const std::string& sentence) { text += (text.empty() ? "" : " ") + sentence; };
  if (finding.bytes_per_second > 0 || finding.count_per_second > 0) add(growth(finding));
  if (finding.final_bytes)
    add(strf("When the container is full, it will hold about {}.", format_size(finding.final_bytes)));
  if (!finding.scope.empty() && finding.type == record::kMapping.name) {
    add(strf("It maps the file \"{}\"; that is the length, resident or not.", finding.scope));
  } else if (!finding.scope.empty()) {
    add(strf("They are in the scope \"{}\".", finding.scope));
  }
  if (finding.borrowed_bytes) {
    add(strf("{} is borrowed: the objects point at memory that has another owner, who may have freed it.",
             finding.borrowed_bytes == finding.live_bytes ? "All of that" : format_size(finding.borrowed_bytes)));
  }
  if (finding.is_inferred) add("Another thread made some or all of it, so that this line is the cause is inferred.");
  if (!finding.detail.empty()) add(finding.detail);
  if (finding.kind == kLeak && has_only_growth(finding)) {
    add("Growth is the only evidence: a job that builds up one result, as a compiler or a fit() does, looks the same. "
        "To settle it, repeat the work in one process, and see whether the level goes on rising.");
  }
  return text;
}

std::string describe(const Related& related) {
  std::string text = named(related.type, related.name);
  if (related.bytes) text += strf("{}{}", text.empty() ? "" : ", ", format_size(related.bytes));
  if (related.site) {
    if (text.empty()) return strf("{} at {}", related.role, describe(*related.site));
    text += ", at " + describe(*related.site);
  }
  return related.role.empty() ? text : strf("{}: {}", related.role, text);
}

std::string describe(const RuleUse& use) {
  const std::string hidden =
      use.findings ? strf("{}, {}", plural(use.findings, "finding"), format_size(use.bytes)) : "nothing";
  return strf("The rule {} (line {}) hid {}.", use.rule, use.line, hidden);
}

std::string process_name(const ProcessReport& process, const Report& report) {
  const std::string& host = process.process.host;
  const bool one_host = std::ranges::all_of(report.processes, [&](auto& other) { return other.process.host == host; });
  return std::to_string(process.process.pid) + (one_host ? "" : " on " + host);
}

std::string whereabouts(const Finding& finding, const Report& report) {
  if (finding.shares.size() > 1) return strf("{} of {} processes", finding.shares.size(), report.processes.size());
  return "process " + process_name(report.processes[finding.process], report);
}

std::string describe(const Share& share, const Report& report) {
  std::string text = strf("process {}: {}", process_name(report.processes[share.process], report),
                          share.live_bytes ? format_size(share.live_bytes) : plural(share.live_count, "object"));
  if (share.bytes_per_second >= 1) text += strf(", {} more a second", format_size(whole(share.bytes_per_second)));
  return text;
}

std::string describe_part(const std::string& part, const std::string& space) {
  if (part == "unexplained" && space != "host") return "unexplained: the context, and other processes";
  constexpr std::pair<std::string_view, const char*> kLabels[] = {
      {"engine_objects", "live engine objects"},
      {"engine_caches", "free inside engines' caches"},
      {"tenure_pool", "tenure's pool"},
      {"malloc_live", "other live malloc"},
      {"malloc_free", "free inside malloc"},
      {"malloc_heaps", "malloc's heaps, in use or free"},
      {"managed_heap", "managed heap and runtime"},
      {"thread_stacks", "thread stacks"},
      {"mapped_files", "code and mapped files"},
      {"shared_memory", "shared memory"},
      {"written_file_pages", "written pages of mapped files"},
      {"other_mappings", "other anonymous mappings"},
      {kSharedWithSpacesPart, "the other spaces' pages, listed below"},
      {"driver_allocations", "other driver allocations"}};
  for (const auto& [name, label] : kLabels) {
    if (name == part) return label;
  }
  return part;
}

std::string short_command(const std::vector<std::string>& command) {
  constexpr size_t kLongest = 72;
  std::string text;
  for (size_t at = 0; at < command.size(); ++at) {
    const std::string& word = command[at];
    if (word == "-cp" || word == "-classpath" || word == "--class-path") {
      ++at;
    } else {
      text.append(at ? " " : "").append(word.starts_with('/') ? file_name(word) : word);
    }
  }
  return text.size() > kLongest ? text.substr(0, kLongest - 3) + "..." : text;
}

}  // namespace tenure::report
