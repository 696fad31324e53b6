#include <sys/resource.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "backend/cuda_device.hpp"
#include "backend/host.hpp"
#include "base/cgroup.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/terminal.hpp"

namespace tenure::cli {
namespace {

using Json = nlohmann::ordered_json;

// Each examination adds to both forms of the answer.
struct Findings {
  std::string text;
  Json json = {{"schema", 1}, {"version", TENURE_VERSION}};
  std::vector<std::string> missing;

  void line(std::string_view label, std::string_view value) { text += strf("{:<16}{}\n", label, value); }
};

Json json_of(std::optional<uint64_t> bytes) { return bytes ? Json(*bytes) : Json(); }
std::string text_of(std::optional<uint64_t> bytes, const char* none) { return bytes ? format_size(*bytes) : none; }

void examine_memory(Findings& findings) {
  const auto total = proc::machine_figure("MemTotal:");
  const auto available = available_memory();
  findings.line("memory", strf("{}, with {} available to this process", text_of(total, "unknown"),
                               text_of(available, "an unknown amount")));
  findings.json["host"] = {{"total_bytes", json_of(total)}, {"available_bytes", json_of(available)}};
  if (!total) findings.missing.emplace_back("/proc cannot be read, so tenure cannot see how much memory is in use.");

  if (const auto container = container_memory()) {
    findings.line("container", strf("limit {} (cgroup v{}), {} in use", format_size(container->limit_bytes),
                                    container->version, format_size(container->used_bytes)));
    findings.json["container"] = {{"cgroup_version", container->version},
                                  {"limit_bytes", container->limit_bytes},
                                  {"used_bytes", container->used_bytes}};
  } else {
    findings.line("container", "no memory limit found");
    findings.json["container"] = nullptr;
  }

  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  const auto addresses = limit.rlim_cur == RLIM_INFINITY ? std::nullopt : std::optional<uint64_t>(limit.rlim_cur);
  findings.line("address space", addresses ? "limit " + format_size(*addresses) + " (ulimit -v)" : "no limit");
  findings.json["address_space_limit_bytes"] = json_of(addresses);
}

void examine_huge_pages(Findings& findings) {
  const std::string mode = backend::huge_page_mode();
  const bool used = backend::huge_pages_available();
  findings.line("huge pages",
                strf("{}; the pool {} them", mode.empty() ? "no setting found" : "mode " + printable(mode),
                     used ? "asks for" : "cannot use"));
  findings.json["huge_pages"] = {{"mode", mode.empty() ? Json() : Json(mode)}, {"used", used}};
  if (used) return;
  findings.missing.push_back("Huge pages, so large host blocks take more page faults. " +
                             std::string(mode == "never"
                                             ? "As root: echo madvise >/sys/kernel/mm/transparent_hugepage/enabled"
                                         : mode.empty() ? "The kernel shows no setting for them."
                                                        : "A parent process turned them off with PR_SET_THP_DISABLE."));
}

void examine_device(Findings& findings, const backend::DeviceInfo& device) {
  const std::string space = device.space.name();
  const bool works = device.problem.empty();
  findings.json["devices"].push_back({{"space", space},
                                      {"name", valid_utf8(device.name)},
                                      {"total_bytes", device.total_bytes},
                                      {"free_bytes", works ? Json(device.free_bytes) : Json()},
                                      {"virtual_memory", device.virtual_memory}});
  const std::string state = works ? format_size(device.free_bytes) + " free" : "unusable";
  findings.line(space, strf("{}, {}, {}, {}", printable(device.name), format_size(device.total_bytes), state,
                            device.virtual_memory ? "virtual memory mapping" : "plain allocation"));
  if (!works) {
    findings.missing.push_back(device.problem + ".");
  } else if (!device.virtual_memory) {
    findings.missing.push_back("Virtual memory mapping on " + space +
                               ", so its pool gives back only whole allocations.");
  }
}

void examine_cuda(Findings& findings) {
  findings.json["cuda_driver"] = nullptr;
  findings.json["devices"] = Json::array();
  try {
    const backend::cuda::Driver& driver = backend::cuda::driver();
    const std::string version = strf("{}.{}", driver.version / 1000, driver.version % 1000 / 10);
    findings.line("CUDA driver", "supports CUDA " + version);
    findings.json["cuda_driver"] = version;
    if (driver.device_count == 0) {
      findings.missing.emplace_back("A GPU: the driver finds none. Check CUDA_VISIBLE_DEVICES and nvidia-smi.");
    }
    for (const backend::DeviceInfo& device : backend::list_devices()) examine_device(findings, device);
  } catch (const backend::Error& error) {
    if (error.fault == backend::Fault::kNoDriver) findings.line("CUDA driver", "none");
    findings.missing.push_back(
        strf("The pinned and cuda:N spaces; host memory works without them ({}).", error.what()));
  }
}

int run(const std::optional<std::string>& format) {
  Findings findings;
  findings.line("tenure", TENURE_VERSION);
  examine_memory(findings);
  examine_huge_pages(findings);
  examine_cuda(findings);
  findings.json["missing"] = findings.missing;
  findings.text += findings.missing.empty() ? "\nNothing is missing.\n" : "\nMissing:\n";
  for (const std::string& item : findings.missing) findings.text += "- " + item + "\n";
  write_result(format == "json" ? findings.json.dump(2) + "\n" : findings.text);
  return 0;
}

}  // namespace

Command doctor_command() {
  const auto format = std::make_shared<std::optional<std::string>>();
  return {.name = "doctor",
          .summary = "Show this machine's memory limits, huge pages, driver and devices, and what is missing",
          .examples = "  tenure doctor\n  tenure doctor --format json",
          .options = {{"--format", "FORMAT", "text, the default, or json", format.get(), {"text", "json"}}},
          .run = [format] { return run(*format); }};
}

}  // namespace tenure::cli
