#include "cli/plan/model_devices.hpp"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "backend/cuda_device.hpp"
#include "base/cgroup.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::cli {
namespace {

// An assumption: a runtime's context and kernels take some hundreds of MiB, and fewer on a small device.
constexpr uint64_t kUsualOverhead = 512 * kMiB;
constexpr uint64_t kLargestOverheadShare = 10;

bool is_host(std::string_view name) { return lower_case(name) == "host" || lower_case(name) == "cpu"; }

// llama.cpp writes CUDA0 for what tenure calls cuda:0.
std::string canonical(std::string_view name) {
  std::string plain = lower_case(name);
  std::erase(plain, ':');
  return plain;
}

void add_gpu(Machine& machine, const std::string& name, uint64_t capacity) {
  if (std::ranges::count(machine.names, canonical(name), canonical) > 0) {
    throw InputError(strf("--device {} is given twice", printable(name)));
  }
  if (machine.gpus() == model::kMaxGpus) throw InputError(strf("--device: the limit is {} GPUs", model::kMaxGpus));
  machine.names.push_back(name);
  machine.capacities.push_back(capacity);
}

void add_detected(Machine& machine, const std::string& name) {
  const auto refusal = [&](std::string_view cause) {
    return InputError(
        strf("--device {}: {}; give its memory, as in --device cuda:0=8G", printable(name), printable(cause)));
  };
  const bool all = canonical(name) == "auto";
  if (!all && !canonical(name).starts_with("cuda")) throw refusal("only CUDA devices can be detected");
  const size_t before = machine.gpus();
  try {
    for (const backend::DeviceInfo& device : backend::list_devices()) {
      if (!all && canonical(name) != canonical(device.space.name())) continue;
      if (!device.problem.empty()) throw refusal(device.problem);
      add_gpu(machine, device.space.name(), device.free_bytes);
    }
  } catch (const backend::Error& error) {
    // A machine with no driver has no GPU to detect, and the answer says so.
    if (!all || error.fault != backend::Fault::kNoDriver) throw refusal(error.what());
  }
  if (!all && machine.gpus() == before) throw refusal("this machine has no such device");
}

uint64_t capacity_in(const std::string& device, size_t equals) {
  try {
    return parse_size(device.substr(equals + 1));
  } catch (const InputError& error) {
    throw InputError(strf("--device {}: {}", printable(device), error.what()));
  }
}

// What a running process could still take. `limit` is the most that it may hold, if the user said.
uint64_t room_beside(const std::string& process, std::optional<uint64_t> limit, Machine& machine) {
  const auto pid = static_cast<pid_t>(parse_count("--beside", process, 1, INT32_MAX));
  const std::string status = proc::file_of(pid, "status");
  const std::optional<uint64_t> resident = keyed_number(status, "VmRSS:");
  if (!resident) throw InputError(strf("--beside: there is no running process {}", pid));
  const std::optional<ContainerMemory> container = container_memory("", pid);
  uint64_t room = container ? container->available_bytes : proc::machine_figure("MemAvailable:").value_or(0);
  std::string bound = container ? strf("its container's limit of {}", format_size(container->limit_bytes))
                                : "the machine's available memory";
  if (limit) {
    room = *limit - std::min(*limit, *resident);
    bound = strf("the {} given for the host", format_size(*limit));
  }
  std::string note =
      strf("Process {} holds {}, and has {} left within {}.", pid, format_size(*resident), format_size(room), bound);
  const uint64_t peak = keyed_number(status, "VmHWM:").value_or(0);
  if (peak > *resident + std::max(*resident / 10, 32 * kMiB))
    note += strf(" At its peak it held {} more.", format_size(peak - *resident));
  machine.notes.push_back(note);
  return room;
}

void allow_for_runtimes(const PlanOptions& options, Machine& machine) {
  machine.overheads = {0};
  for (size_t gpu = 1; gpu <= machine.gpus(); ++gpu) {
    machine.overheads.push_back(options.gpu_overhead
                                    ? std::min(parse_size(*options.gpu_overhead), uint64_t{1} << 50)
                                    : std::min(kUsualOverhead, machine.capacities[gpu] / kLargestOverheadShare));
  }
  if (machine.gpus() > 0 && !options.gpu_overhead) {
    machine.notes.emplace_back(
        "Overhead is an allowance for the GPU's runtime, not a measurement; --gpu-overhead sets it.");
  }
}

void note_missing_gpus(const PlanOptions& options, Machine& machine) {
  if (machine.gpus() > 0 || options.no_gpu) return;
  if (std::ranges::count(options.devices, "auto", lower_case) > 0) {
    machine.notes.emplace_back("No CUDA device was found, so this is for the host alone.");
  } else if (options.devices.empty() && access("/dev/nvidiactl", F_OK) == 0) {
    machine.notes.emplace_back(
        "This is for the host alone. An NVIDIA driver is loaded: --device auto plans for its GPUs.");
  } else if (options.gpus_optional && options.gpu_layers != "0") {
    machine.notes.emplace_back("No GPU was named, so every layer is on the host. Name one, as in --device cuda:0=8G.");
  }
}

}  // namespace

bool Machine::is_vulkan() const { return gpus() > 0 && canonical(names[model::kFirstGpu]).starts_with("vulkan"); }

model::Capacities Machine::room() const {
  model::Capacities left = capacities;
  for (size_t space = 0; space < left.size(); ++space) left[space] -= std::min(left[space], overheads[space]);
  return left;
}

Machine machine_from(const PlanOptions& options) {
  Machine machine{{"host"}, {0}};
  std::optional<uint64_t> host;
  for (const std::string& device : options.devices) {
    const size_t equals = device.rfind('=');
    const std::string name(trimmed(std::string_view(device).substr(0, equals)));
    if (name.empty()) throw InputError(strf("--device {} has no name; write NAME=SIZE", printable(device)));
    if (!is_host(name) && options.no_gpu) continue;
    if (equals == std::string::npos) {
      if (!is_host(name)) add_detected(machine, name);
    } else if (is_host(name)) {
      if (host) throw InputError("--device host is given twice");
      host = capacity_in(device, equals);
    } else {
      add_gpu(machine, name, capacity_in(device, equals));
    }
  }
  if (options.beside) host = room_beside(*options.beside, host, machine);
  if (!host) host = available_memory();
  if (!host) throw InputError("cannot tell how much memory is available; give it, as in --device host=16G");
  machine.capacities[model::kHost] = *host;
  allow_for_runtimes(options, machine);
  note_missing_gpus(options, machine);
  return machine;
}

}  // namespace tenure::cli
