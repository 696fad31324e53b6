// One screen of `tenure top`.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/sorting.hpp"
#include "report/code/sites.hpp"
#include "report/formats/formats.hpp"
#include "report/formats/text_page.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

constexpr size_t kMostTopRows = 4;
constexpr size_t kWidestType = 24;
constexpr size_t kTrendColumns = 12;

struct Row {
  std::string type;
  std::string site;
  uint64_t count = 0;
  uint64_t bytes = 0;
  double bytes_per_second = 0;  // over the last fifth of the run
  bool leaking = false;
  bool sampled = false;
  std::array<double, kTrendColumns> trend{};
};

std::vector<Row> rows_of(const Report& report) {
  std::map<std::pair<std::string, std::string>, Row> by_site;
  for (const ProcessReport& process : report.processes) {
    const Profile& profile = process.profile;
    const size_t last = profile.settled_moment;
    const size_t first = last * 4 / 5;
    for (const StackUse& use : profile.stacks) {
      if (use.overlaps || (!use.live_count && !use.live_bytes)) continue;
      const std::string type = use.type + (use.space == "host" ? "" : " " + use.space);
      const std::string site =
          use.frames.empty() ? "(no stack)" : describe(profile.frames[use.frames[use.site.value_or(0)]]);
      Row& row = by_site.try_emplace({type, site}, Row{type, site}).first->second;
      row.count += use.live_count;
      row.bytes += use.live_bytes;
      row.leaking |= use.leaking;
      row.sampled |= use.accuracy == record::Accuracy::kSampled;
      const auto at = [&](size_t moment) { return static_cast<double>(use.bytes_at(moment)); };
      const double seconds = to_seconds(process.timeline[last].time - process.timeline[first].time);
      if (seconds > 0) row.bytes_per_second += (at(last) - at(first)) / seconds;
      for (size_t column = 0; column < kTrendColumns; ++column)
        row.trend[column] += at(last * (column + 1) / kTrendColumns);
    }
  }
  std::vector<Row> rows;
  rows.reserve(by_site.size());
  for (auto& [key, row] : by_site) rows.push_back(std::move(row));
  return rows;
}

std::string sparkline(const Row& row) {
  constexpr const char* kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double highest = std::max(1.0, std::ranges::max(row.trend));
  std::string text;
  for (const double bytes : row.trend) text += bytes > 0 ? kBars[std::lround(7 * bytes / highest)] : " ";
  return text;
}

std::string rate(double bytes_per_second) {
  const double size = std::min(std::abs(bytes_per_second), 1e18);
  return size < 1 ? "" : strf("{}{}/s", bytes_per_second < 0 ? "-" : "+", format_size(whole(size)));
}

std::string cut(std::string_view text, size_t columns) {
  std::string safe = printable(text);
  size_t end = 0;
  for (; end < safe.size(); ++end) {
    if ((safe[end] & 0xc0) != 0x80 && columns-- == 0) break;
  }
  safe.resize(end);
  return safe;
}

}  // namespace

std::string render_top(const Report& report, const Screen& screen) {
  Page page(screen.colour);
  size_t rows_left = screen.rows;
  const auto line = [&](std::string_view text, Style style = kPlain) {
    if (rows_left == 0) return;
    --rows_left;
    page.line(0, cut(text, screen.columns), style);
  };
  line(strf("Verdict: {}. {}", name_of(report.verdict), explain_verdict(report)), style_of(report.verdict));
  for (const ProcessReport& process :
       std::span(report.processes).first(std::min(report.processes.size(), kMostTopRows))) {
    std::string text = strf("{:>7}  {} resident, peak {}", process.process.pid, format_size(process.resident_bytes),
                            format_size(process.peak_resident_bytes));
    for (const Account& device : std::span(process.accounts).subspan(1)) {
      text += strf(", {} on {}", format_size(device.bytes), device.space);
    }
    line(strf("{}{}  {}", text, process.ending == record::Ending::kExited ? ", exited" : "",
              short_command(process.process.command)));
  }
  if (report.processes.size() > kMostTopRows)
    line(strf("{:9}and {} more", "", report.processes.size() - kMostTopRows), kFaint);
  size_t others = 0;
  for (const Finding& finding : report.findings) {
    if (finding.kind != kLeak && ++others <= kMostTopRows)
      line(strf("{}: {}", finding.kind, headline(finding)), kYellow);
  }
  line("");
  std::vector<Row> rows = rows_of(report);
  sort_stably(rows, std::greater{}, [&](const Row& row) {
    return std::tuple(row.leaking, screen.by_growth ? row.bytes_per_second : 0, row.bytes, row.count);
  });
  rows.resize(std::min(rows.size(), rows_left));
  size_t type_width = 4;
  for (const Row& row : rows) type_width = std::max(type_width, std::min(row.type.size(), kWidestType));
  constexpr std::string_view kRow = "{:>11} {:>13} {:>9}  {:<12} {:<4} {:<{}}  {}";
  line(strf(kRow, "LIVE", "GROWTH", "OBJECTS", "TREND", "", "TYPE", type_width, "SITE"), kBold);
  for (const Row& row : rows) {
    const char* about = row.sampled ? "~" : "";
    line(strf(kRow, about + format_size(row.bytes), rate(row.bytes_per_second), about + with_commas(row.count),
              sparkline(row), row.leaking ? "leak" : "", row.type, type_width, row.site),
         row.leaking ? kRed : kPlain);
  }
  return page.text();
}

}  // namespace tenure::report
