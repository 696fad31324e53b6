// Prometheus's text format. No label holds a process id, a site or a scope, so the series stay few.
#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "report/formats/formats.hpp"
#include "report/formats/html_page.hpp"
#include "report/suppressions.hpp"

namespace tenure::report {
namespace {

constexpr size_t kMostTypes = 50;
constexpr size_t kMostLabelledSpaces = 20;
constexpr size_t kMostModels = 200;
constexpr size_t kLongestLabel = 100;
constexpr const char* kOther = "(other)";

std::string label(std::string_view name, std::string_view value) {
  std::string text = strf("{}=\"", name);
  for (const char letter : shown(value, kLongestLabel)) {
    if (letter == '\\' || letter == '"') text += '\\';
    text += letter;
  }
  return text + '"';
}

// Admits the first few values of a label.
class Limit {
 public:
  explicit Limit(size_t most) : most_(most) {}
  bool admits(const std::string& value) {
    if (values_.size() < most_) values_.insert(value);
    return values_.contains(value);
  }

 private:
  size_t most_;
  std::set<std::string> values_;
};

struct Gauge {
  const char* name;
  const char* help;
  std::map<std::string, double> values;  // by labels
  const char* type = "gauge";

  void add(const std::string& labels, auto value) { values[labels] += static_cast<double>(value); }

  std::string text() const {
    std::string out = strf("# HELP tenure_{0} {1}\n# TYPE tenure_{0} {2}\n", name, help, type);
    for (const auto& [labels, value] : values) {
      out += strf("tenure_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
    }
    return out;
  }
};

// The whole set's row repeats its models' figures, so only its budget is taken.
std::string model_metrics(const Report& report) {
  Gauge budget{"models_budget_bytes", "The budget of a set of models."};
  Gauge used{"models_live_bytes", "What counts against that budget."};
  Gauge loaded{"model_loaded", "Copies of a model in memory."};
  Gauge size{"model_size_bytes", "A model's size, as learned so far."};
  Gauge unreturned{"model_unreturned_bytes", "What a model's failed unloads have left."};
  Gauge events{"model_events_total", "Hits, waits, loads, evictions and failures.", {}, "counter"};
  Gauge loading{"model_load_seconds_total", "Time spent in a model's loader.", {}, "counter"};
  Gauge waiting{"model_wait_seconds_total", "Time that leases have waited for a model.", {}, "counter"};
  Limit sets(kMostLabelledSpaces);
  Limit spaces(kMostLabelledSpaces);
  Limit models(kMostModels);
  for (const ProcessReport& process : report.processes) {
    for (const ModelUse& use : process.residency) {
      const std::string set = label("set", sets.admits(use.set) ? use.set : kOther);
      std::string model = set + "," + label("model", use.name);
      if (!use.name.empty() && !models.admits(model)) model = set + "," + label("model", kOther);
      for (const auto& [name, memory] : use.spaces) {
        const std::string space = "," + label("space", spaces.admits(name) ? name : kOther);
        if (use.name.empty()) {
          if (memory.budget_bytes) budget.add(set + space, memory.budget_bytes);
          used.add(set + space, memory.live_bytes);
        } else {
          size.values[model + space] = std::max(size.values[model + space], static_cast<double>(memory.size_bytes));
          unreturned.add(model + space, memory.unreturned_bytes);
        }
      }
      if (use.name.empty()) continue;
      loaded.add(model, use.spaces.front().second.loaded);
      for (size_t at = 0; at < use.events.size(); ++at)
        events.add(model + "," + label("event", record::kModelEvents[at]), use.events[at]);
      loading.add(model, use.load_seconds);
      waiting.add(model, use.wait_seconds);
    }
  }
  std::string text;
  for (const Gauge* gauge : {&budget, &used, &loaded, &size, &unreturned, &events, &loading, &waiting}) {
    if (!gauge->values.empty()) text += gauge->text();
  }
  return text;
}

}  // namespace

std::string render_prometheus(const Report& report) {
  Gauge verdict{"verdict", "1 for the verdict that stands, 0 for the others."};
  Gauge processes{"processes", "Processes that these figures cover."};
  Gauge sampled{"last_sample_timestamp_seconds", "When the newest sample was taken."};
  Gauge resident{"resident_bytes", "Resident memory, summed over the processes."};
  Gauge proportional{"proportional_bytes", "Resident memory, with each shared page counted once."};
  Gauge memory{"memory_bytes", "The account of a space, in parts that do not overlap."};
  Gauge capacity{"capacity_bytes", "A device's memory, where the driver was asked."};
  Gauge live_bytes{"live_bytes", "Bytes that live objects own."};
  Gauge live_objects{"live_objects", "Live objects."};
  Gauge findings{"findings", "Findings of each kind."};
  Gauge leak_sites{"leak_sites", "Sites whose memory keeps growing."};
  Gauge leak_bytes{"leak_bytes", "Bytes that leaking sites hold."};
  Gauge leak_rate{"leak_bytes_per_second", "How fast leaking sites grow."};
  Gauge forecast{"seconds_to_limit",
                 "When the first leaking process will reach its limit, at the least and at the most."};

  Limit types(kMostTypes);
  Limit spaces(kMostLabelledSpaces);
  const auto type_and_space = [&](const std::string& type, const std::string& space) {
    const std::string labels = label("type", type) + "," + label("space", space);
    return types.admits(labels) ? labels : label("type", kOther) + "," + label("space", kOther);
  };
  for (const Verdict one :
       {Verdict::kLeaking, Verdict::kRising, Verdict::kRetained, Verdict::kSteady, Verdict::kTooShort}) {
    verdict.add(label("verdict", name_of(one)), one == report.verdict);
  }
  for (const char* kind : finding_kinds()) {
    findings.add(label("kind", kind), std::ranges::count(report.findings, kind, &Finding::kind));
  }
  for (const Finding& finding : report.findings) {
    if (finding.kind != kLeak) continue;
    const std::string labels = type_and_space(finding.type, finding.space);
    leak_sites.add(labels, 1);
    leak_bytes.add(labels, finding.live_bytes);
    leak_rate.add(labels, finding.bytes_per_second);
  }
  processes.add("", report.processes.size());
  proportional.add("", total_bytes(report));
  for (const ProcessReport& process : report.processes) {
    const double end = static_cast<double>(process.process.start_unix_ms) / 1000 + to_seconds(process.duration);
    sampled.values[""] = std::max(sampled.values[""], end);
    resident.add("", process.resident_bytes);
    if (const auto& range = process.seconds_to_limit) {
      for (const auto& [bound, seconds] : {std::pair("least", range->first), std::pair("most", range->second)}) {
        double& soonest = forecast.values.try_emplace(label("bound", bound), seconds).first->second;
        soonest = std::min(soonest, seconds);
      }
    }
    for (const Account& account : process.accounts) {
      const std::string space = label("space", spaces.admits(account.space) ? account.space : kOther);
      if (account.capacity_bytes) capacity.values[space] = static_cast<double>(account.capacity_bytes);
      for (const Part& part : account.parts) {
        // What a device holds beyond one process includes the others, so it cannot be summed.
        if (account.space != "host" && part.name == "unexplained" && report.processes.size() > 1) continue;
        memory.add(space + "," + label("part", part.name), part.bytes);
      }
    }
    for (const Holding& holding : process.holdings) {
      const std::string labels = type_and_space(holding.type, holding.space);
      live_bytes.add(labels, holding.bytes - holding.borrowed_bytes);
      live_objects.add(labels, holding.count);
    }
  }
  std::string text;
  for (const Gauge* gauge : {&verdict, &processes, &sampled, &resident, &proportional, &memory, &capacity, &live_bytes,
                             &live_objects, &findings, &leak_sites, &leak_bytes, &leak_rate, &forecast}) {
    if (!gauge->values.empty()) text += gauge->text();
  }
  return text + model_metrics(report);
}

}  // namespace tenure::report
