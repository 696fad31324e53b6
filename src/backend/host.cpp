#include "backend/host.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <bit>
#include <map>

#include "base/cpu.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/system.hpp"
#include "base/units.hpp"

namespace tenure::backend {
namespace {

constexpr uint64_t kHugePage = 2 * kMiB;
constexpr uint64_t kPage = 64 * kKiB;

class HostBackend final : public Backend {
 public:
  HostBackend()
      : Backend({.space = Space::host(),
                 .alignment = 64,
                 .page_bytes = kPage,
                 .group_bytes = huge_pages_available() ? kHugePage : kPage,
                 .segment_bytes = affordable_address_space(64 * kGiB)}) {}

  Address reserve(uint64_t bytes) override {
    const Address address = reserve_addresses(bytes, traits().group_bytes == kHugePage);
    try {
      if (address) accessible_end_[address] = address;
    } catch (const std::bad_alloc&) {
      unreserve_addresses(address, bytes);
      throw;
    }
    return address;
  }

  void unreserve(Address address, uint64_t bytes) noexcept override {
    accessible_end_.erase(address);
    unreserve_addresses(address, bytes);
  }

  // Pages stay accessible once they have been, so a reservation never takes more than two of the kernel's mappings.
  bool commit(Address address, uint64_t bytes) override {
    Address& end = std::prev(accessible_end_.upper_bound(address))->second;
    if (address + bytes <= end) return true;
    if (!make_accessible(end, address + bytes - end)) return false;
    end = address + bytes;
    return true;
  }

  void decommit(Address address, uint64_t bytes) noexcept override { discard_pages(address, bytes); }
  uint64_t capacity() override { return host_capacity(); }
  std::optional<uint64_t> free_bytes() noexcept override { return host_free_bytes(); }

 private:
  std::map<Address, Address> accessible_end_;  // by the start of each reservation
};

}  // namespace

std::unique_ptr<Backend> make_host_backend() { return std::make_unique<HostBackend>(); }

std::string huge_page_mode() {
  const std::string modes = read_file("/sys/kernel/mm/transparent_hugepage/enabled", 256).value_or("");
  const size_t open = modes.find('[');
  return open == std::string::npos ? "" : modes.substr(open + 1, modes.find(']') - open - 1);
}

bool huge_pages_available() {
  // Over larger pages, a huge one has 32 or 512 MiB.
  if (cpu::page_size() != cpu::kSmallestPage) return false;
  const std::string mode = huge_page_mode();
  return (mode == "always" || mode == "madvise") && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 1;
}

uint64_t host_capacity() {
  struct sysinfo machine{};
  return sysinfo(&machine) == 0 ? (machine.totalram + machine.totalswap) * machine.mem_unit : UINT64_MAX;
}

std::optional<uint64_t> host_free_bytes() noexcept {
  try {
    return proc::machine_figure("MemAvailable:");
  } catch (const std::bad_alloc&) {
    return std::nullopt;
  }
}

uint64_t affordable_address_space(uint64_t wanted) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return wanted;
  return std::clamp<uint64_t>(std::bit_floor(limit.rlim_cur / 32), kHugePage, wanted);
}

Address reserve_addresses(uint64_t bytes, bool huge_pages) {
  void* mapping = mmap(nullptr, bytes + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return 0;
  const Address start = round_up(to_address(mapping), kHugePage);
  const uint64_t lead = start - to_address(mapping);
  if (lead) munmap(mapping, lead);
  munmap(to_pointer(start + bytes), kHugePage - lead);
  madvise(to_pointer(start), bytes, huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return start;
}

bool make_accessible(Address address, uint64_t bytes) {
  return mprotect(to_pointer(address), bytes, PROT_READ | PROT_WRITE) == 0;
}

void discard_pages(Address address, uint64_t bytes) { system::discard_pages(to_pointer(address), bytes); }

void unreserve_addresses(Address address, uint64_t bytes) { munmap(to_pointer(address), bytes); }

}  // namespace tenure::backend
