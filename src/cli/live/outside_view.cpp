#include "cli/live/outside_view.hpp"

#include <algorithm>

#include "base/cgroup.hpp"
#include "base/glibc_heap.hpp"
#include "base/text.hpp"
#include "record/secrets.hpp"

namespace tenure::cli {
namespace {

struct Regions {
  uint64_t heaps = 0;
  uint64_t first_stack = 0;
};

// glibc's further heaps are known by their shape: each is aligned to its size, and reserves the rest of that.
Regions known_regions(const std::string& smaps) {
  Regions found;
  proc::Range last{};
  uint64_t last_resident = 0;
  proc::for_each_mapping(smaps, [&](const proc::Mapping& one) {
    const std::string_view details =
        std::string_view(smaps).substr(static_cast<size_t>(one.rights.data() - smaps.data()));
    const uint64_t resident = one.has_file ? 0 : keyed_number(details, "Rss:").value_or(0);
    const auto is_heap = [](proc::Range range) {
      return range.begin % glibc_heap::kHeapSize == 0 && range.end - range.begin == glibc_heap::kHeapSize;
    };
    if (one.name == "[stack]") found.first_stack = resident;
    if (one.name == "[heap]" || is_heap(one)) found.heaps += resident;
    if (one.rights == "---p" && one.begin == last.end && is_heap({last.begin, one.end})) found.heaps += last_resident;
    last = one;
    last_resident = resident;
  });
  return found;
}

}  // namespace

report::Report view_from_outside(const attach::Process& process, const std::string& why_not_inside) {
  const std::string status = process.file("status");
  const auto figure = [&](const char* key) { return keyed_number(status, key).value_or(0); };
  const Regions regions = known_regions(process.file("smaps"));
  report::Account account{"host", figure("VmRSS:")};
  uint64_t left = account.bytes;
  for (const auto& [name, bytes] : std::vector<report::Part>{{"mapped_files", figure("RssFile:")},
                                                             {"shared_memory", figure("RssShmem:")},
                                                             {"malloc_heaps", regions.heaps},
                                                             {"thread_stacks", regions.first_stack},
                                                             {"unexplained", left}}) {
    account.parts.push_back({name, std::min(bytes, left)});
    left -= account.parts.back().bytes;
  }
  report::ProcessReport seen{.process = record::this_process()};
  seen.process.pid = static_cast<uint32_t>(process.pid());
  seen.process.parent_pid = static_cast<uint32_t>(figure("PPid:"));
  seen.process.command = proc::command_line(4096, process.pid());
  record::mask_secrets(seen.process.command);
  seen.fate = {record::Fate::How::kLeftRunning};
  seen.is_seen_from_outside = true;
  seen.resident_bytes = seen.proportional_bytes = seen.resident_at_attach = account.bytes;
  seen.peak_resident_bytes = std::max(figure("VmHWM:"), account.bytes);
  seen.limit_bytes = container_memory("", process.pid()).value_or(ContainerMemory{}).limit_bytes;
  seen.accounts = {std::move(account)};
  seen.notices = {strf("This account is from /proc alone and has no holders, because {}.", why_not_inside)};
  report::Report result{.processes = {std::move(seen)}};
  report::conclude(result);
  return result;
}

}  // namespace tenure::cli
