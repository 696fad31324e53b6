#include "residency/gauge.hpp"

#include <dlfcn.h>

#include "backend/cuda_device.hpp"
#include "base/cgroup.hpp"
#include "base/glibc_arenas.hpp"
#include "base/proc.hpp"
#include "buffer/spaces.hpp"
#include "lifetime/allocator.hpp"

namespace tenure::residency {
namespace {

// The driver's figure is of all processes.
uint64_t bytes_in_use(Space space) {
  if (space == Space::kHost) return proc::resident_bytes();
  backend::CudaDevice& device = buffer::device_of(space);
  return device.total_bytes() - device.free_bytes();
}

// Weights that are mapped become resident only as they are used.
int64_t mapped_data_files() {
  uint64_t bytes = 0;
  proc::for_each_mapping(proc::maps(), [&](const proc::Mapping& one) {
    const auto has = [&](std::string_view part) { return one.name.find(part) != std::string_view::npos; };
    if (one.name.starts_with('/') && !one.name.starts_with("/dev/") && !has("memfd:") && !has(".so") && !has(".dll"))
      bytes += one.end - one.begin;
  });
  return static_cast<int64_t>(bytes);
}

template <class Signature>
Signature* function_named(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

void purge_other_allocators() {
  static const auto jemalloc = function_named<int(const char*, void*, size_t*, void*, size_t)>("mallctl");
  static const auto mimalloc = function_named<void(bool)>("mi_collect");
  static const auto tcmalloc = function_named<void()>("MallocExtension_ReleaseFreeMemory");
  if (jemalloc) jemalloc("arena.4096.purge", nullptr, nullptr, nullptr, 0);  // that number means all arenas
  if (mimalloc) mimalloc(true);
  if (tcmalloc) tcmalloc();
}

}  // namespace

Amounts SystemGauge::read() noexcept {
  Amounts used;
  for (size_t at = 0; at < spaces_.size(); ++at) {
    try {
      used[at] = static_cast<int64_t>(bytes_in_use(spaces_[at]));
    } catch (const std::exception&) {
    }
  }
  return used;
}

Mappings SystemGauge::mappings() noexcept try {
  const std::string status = proc::status();
  const auto figure = [&](const char* key) { return static_cast<int64_t>(keyed_number(status, key).value_or(0)); };
  return {figure("VmHWM:"), figure("VmSize:"), mapped_data_files(), figure("RssFile:") + figure("RssShmem:")};
} catch (const std::exception&) {
  return {};
}

void SystemGauge::give_back() noexcept {
  for (const Space space : spaces_) lifetime::trim(space);
  glibc_arenas::include_own();
  glibc_arenas::trim();
  purge_other_allocators();
}

uint64_t capacity_of(Space space) {
  if (space != Space::kHost) return buffer::device_of(space).total_bytes();
  const std::optional<ContainerMemory> container = container_memory();
  return container ? container->limit_bytes : proc::machine_figure("MemTotal:").value_or(0);
}

}  // namespace tenure::residency
