#include "buffer/buffers.hpp"
#include "buffer/operand.hpp"
#include "buffer/pending.hpp"
#include "buffer/workspace.hpp"
#include "lifetime/reaper.hpp"
#include "pool/pools.hpp"

namespace tenure::buffer {
namespace {

void require_space(Space space) {
  if (on_device(space)) device_of(space);
  if (space == Space::kPinned) backend::cuda::driver();
}

// Nothing if it is in use.
std::optional<uint64_t> try_collect(Handle buffer) {
  const Operand subject(buffer);
  Storage* storage = subject.own_storage();
  if (subject.window() && (!storage || storage->borrowed())) return 0;
  std::unique_ptr<Storage> made;
  if (!storage) {
    // What alignment was asked for is not kept, but it was at most that of the address.
    const uint64_t alignment = std::min(subject.address() & -subject.address(), lifetime::kMaxAlignment);
    made = std::make_unique<Storage>(Storage::Spec{subject.space(), subject.capacity(), alignment}, subject.address());
  }
  auto* claimed = static_cast<Storage*>(lifetime::claim(buffer, std::move(made)));
  return claimed ? std::optional(claimed->collect(buffer)) : std::nullopt;
}

}  // namespace

uint64_t collect(Handle buffer) {
  finish_done_work();
  if (const std::optional<uint64_t> freed = try_collect(buffer)) return *freed;
  lifetime::Report report = lifetime::why(buffer);
  report.text = "cannot collect a buffer that is in use: " + report.text.substr(0, report.text.find("\nTo free it"));
  throw lifetime::Failure(TENURE_BUSY, std::move(report));
}

void restore(Handle buffer) {
  const Operand subject(buffer);
  if (Storage* storage = subject.own_storage()) storage->restore(buffer);
}

uint64_t purge(std::optional<Space> space) {
  if (space) require_space(*space);
  finish_done_work();
  return space ? pool::trim(to_backend(*space)) : pool::trim_all();
}

void release_context(Space device) {
  const backend::CudaDevice& gpu = device_of(device);
  finish_work_on(gpu);
  lifetime::drain_reaper();
  pool::release_context(gpu.space().device);
}

void release_graph_memory() {
  // A graph's last run, or what its stream had before the capture, may still be under way.
  for (int ordinal = 0; backend::cuda::started() && ordinal < backend::CudaDevice::count(); ++ordinal) {
    backend::CudaDevice& device = backend::CudaDevice::get(ordinal);
    if (device.holds_context() && !device.lost()) device.synchronize();
  }
  finish_graph_leases();
  pool::release_graph_blocks();
}

uint32_t device_count() {
  try {
    return std::min<uint32_t>(static_cast<uint32_t>(backend::CudaDevice::count()), TENURE_MAX_DEVICES);
  } catch (const backend::Error& error) {
    if (error.fault != backend::Fault::kNoDriver && error.fault != backend::Fault::kNoDevice) throw;
    return 0;
  }
}

tenure_space_figures figures_of(Space space) {
  require_space(space);
  for (const auto& [each, usage] : pool::usage_by_space()) {
    if (each != to_backend(space)) continue;
    // The two are read a moment apart.
    const uint64_t workspace = std::min(workspace_bytes(space), usage.used_bytes);
    return {0, usage.used_bytes - workspace, workspace, usage.cached_bytes(), usage.peak_held_bytes};
  }
  return {};
}

}  // namespace tenure::buffer
