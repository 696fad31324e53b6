#include "cli/plan_model_devices.hpp"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "backend/cuda_device.hpp"
#include "base/cgroup.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::cli {
namespace {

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

}  // namespace

Machine machine_from(const std::vector<std::string>& devices) {
  Machine machine{{"host"}, {0}};
  std::optional<uint64_t> host;
  for (const std::string& device : devices) {
    const size_t equals = device.rfind('=');
    const std::string name(trimmed(std::string_view(device).substr(0, equals)));
    if (name.empty()) throw InputError(strf("--device {} has no name; write NAME=SIZE", printable(device)));
    if (equals == std::string::npos) {
      if (!is_host(name)) add_detected(machine, name);
    } else if (is_host(name)) {
      if (host) throw InputError("--device host is given twice");
      host = capacity_in(device, equals);
    } else {
      add_gpu(machine, name, capacity_in(device, equals));
    }
  }
  if (!host) host = available_memory();
  if (!host) throw InputError("cannot tell how much memory is available; give it, as in --device host=16G");
  machine.capacities[model::kHost] = *host;
  return machine;
}

bool has_cuda_driver() { return access("/dev/nvidiactl", F_OK) == 0; }

}  // namespace tenure::cli
