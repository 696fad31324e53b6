// llama.cpp's dry run, in the child. Its parameter structs change between builds, so each field that is set here is
// first found by the default values around it.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <map>

#include "base/text.hpp"
#include "cli/plan/engine_server.hpp"

namespace tenure::cli {
namespace {

constexpr int kErrorLevel = 4;
constexpr int kCpuDevice = 0, kGpuDevice = 1, kIntegratedDevice = 2;
constexpr size_t kMostDevices = 64;

// Larger than any build's. A struct of this size is passed and returned in memory, as the real ones are.
struct alignas(8) Parameters {
  std::array<uint8_t, 512> bytes;

  template <class Value>
  void set(size_t offset, Value value) {
    std::memcpy(&bytes[offset], static_cast<const void*>(&value), sizeof(Value));
  }

  template <class Value>
  size_t find(std::initializer_list<Value> run, size_t from, size_t to, size_t step = sizeof(Value)) const {
    for (size_t offset = from; offset < to; offset += step) {
      if (std::memcmp(&bytes[offset], run.begin(), run.size() * sizeof(Value)) == 0) return offset;
    }
    throw EngineFailure("lays out its parameters in a way that tenure does not know");
  }
};

struct Breakdown {
  size_t weights, cache, compute;
};
using Breakdowns = std::map<void*, Breakdown>;  // by the type of buffer

struct Override {
  const char* pattern;
  void* buffer_type;
};

std::string first_error;

class Llama {
 public:
  Llama(void* library, const std::string& path) : library_(library) {
    if (!dlsym(library, "llama_model_default_params")) throw EngineFailure("is not llama.cpp");
    // The dry run came with this function. Without it, the model would really be loaded.
    if (!dlsym(library, "llama_max_tensor_buft_overrides")) throw EngineFailure("is too old for a dry run");
    const auto log = [](int level, const char* text, void*) {
      if (level == kErrorLevel && first_error.empty()) first_error = trimmed(text);
    };
    call<void>("llama_log_set", +log, nullptr);
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    for (const std::filesystem::path& place : {folder, folder / "../bin", folder / "ggml"}) {
      if (!call<void*>("ggml_backend_dev_by_type", kCpuDevice))
        call<void>("ggml_backend_load_all_from_path", place.c_str());
    }
    if (!call<void*>("ggml_backend_dev_by_type", kCpuDevice)) throw EngineFailure("has no CPU backend beside it");
    call<void>("llama_backend_init");
    // BLAS shares the CPU's compute buffer, which the breakdown would then count twice.
    if (void* blas = call<void*>("ggml_backend_reg_by_name", "BLAS")) call<void>("ggml_backend_unload", blas);
    for (size_t index = 0; index < call<size_t>("ggml_backend_dev_count"); ++index) {
      void* device = call<void*>("ggml_backend_dev_get", index);
      const int type = call<int>("ggml_backend_dev_type", device);
      if (type == kGpuDevice || type == kIntegratedDevice) gpus_.push_back(device);
    }
  }

  Message gpu_names() {
    Message names;
    for (void* gpu : gpus_) names.emplace_back(call<const char*>("ggml_backend_dev_name", gpu));
    return names;
  }

  Message dry_run(Request& request) {
    first_error.clear();
    const std::vector<void*> devices = load(request);
    void* context = call<void*>("llama_init_from_model", model_, context_parameters(request));
    if (!context) throw EngineFailure(strf("refused the settings: {}", first_error));
    std::vector<Breakdown> spaces(devices.size() + 1);
    const char* exported = "_Z26llama_get_memory_breakdownPK13llama_context";
    const char* older = "_ZNK13llama_context16memory_breakdownEv";
    for (const auto& [buffer_type, bytes] : call<Breakdowns>(dlsym(library_, exported) ? exported : older, context)) {
      const auto owns = [&, type = buffer_type](void* gpu) {
        return call<void*>("ggml_backend_dev_buffer_type", gpu) == type;
      };
      Breakdown& space = spaces[(std::ranges::find_if(devices, owns) - devices.begin() + 1) % spaces.size()];
      space = {space.weights + bytes.weights, space.cache + bytes.cache, space.compute + bytes.compute};
    }
    call<void>("llama_free", context);
    Message figures;
    for (const Breakdown& space : spaces) {
      for (const size_t bytes : {space.weights, space.cache, space.compute}) figures.push_back(std::to_string(bytes));
    }
    return figures;
  }

 private:
  template <class Result, class... Arguments>
  Result call(const char* name, Arguments... arguments) {
    void* function = dlsym(library_, name);
    if (!function) throw EngineFailure(strf("lacks {}", name));
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
  }

  // The model stays loaded while its placement is the same. Returns its GPUs.
  std::vector<void*> load(Request& request) {
    const std::string path = request.text();
    std::string placement = path;
    std::vector<void*> devices(request.number());
    std::array<float, kMostDevices> shares{};
    int32_t layers = 0;
    for (size_t gpu = 0; gpu < devices.size(); ++gpu) {
      devices[gpu] = gpus_.at(request.number());
      const auto count = static_cast<int32_t>(request.number());
      shares.at(gpu) = static_cast<float>(count);
      layers += count;
      placement += strf(" {}", count);
    }
    const bool repack = request.number() != 0;
    std::vector<Override> overrides(request.number());
    for (Override& entry : overrides) {
      entry = {request.text().c_str(), call<void*>("ggml_backend_cpu_buffer_type")};
      placement += entry.pattern;
    }
    if (model_ && placement == placement_) return devices;
    if (model_) call<void>("llama_model_free", model_);

    Parameters parameters = model_parameters(repack);
    overrides_ = std::move(overrides);
    overrides_.push_back({});
    devices.push_back(nullptr);
    parameters.set(0, devices.data());
    if (overrides_.size() > 1) parameters.set(8, overrides_.data());
    parameters.set(16, layers);
    parameters.set(switches_ - 32, shares.data());
    model_ = call<void*>("llama_model_load_from_file", path.c_str(), parameters);
    if (!model_) throw EngineFailure(strf("cannot load the file: {}", first_error));
    placement_ = placement;
    devices.pop_back();
    return devices;
  }

  // Two pointers, some numbers, four more pointers, and then switches that end in use_extra_bufts, no_host, no_alloc.
  Parameters model_parameters(bool repack) {
    const auto defaults = reinterpret_cast<void (*)(Parameters*)>(dlsym(library_, "llama_model_default_params"));
    Parameters parameters{};
    defaults(&parameters);
    parameters.find<uint64_t>({0, 0}, 0, 1);
    parameters.find<int32_t>({1}, 20, 21);
    const size_t zeros = parameters.find<uint64_t>({0, 0, 0, 0}, 24, 64);
    for (switches_ = zeros + 32;
         switches_ < 96 && std::count(&parameters.bytes[switches_], &parameters.bytes[switches_ + 8], 0) == 8;) {
      switches_ += 8;
    }
    const bool has_mode = dlsym(library_, "llama_load_mode_name") != nullptr;
    const size_t extra = parameters.find<uint8_t>({1, 0, 0}, switches_ + 2, switches_ + 8);
    // A dry run must not map the file.
    if (has_mode) {
      parameters.set(24, int32_t{0});
    } else {
      std::fill(&parameters.bytes[switches_], &parameters.bytes[extra], 0);
    }
    parameters.set(extra, repack);
    parameters.set(extra + 2, true);
    return parameters;
  }

  Parameters context_parameters(Request& request) {
    const auto defaults = reinterpret_cast<void (*)(Parameters*)>(dlsym(library_, "llama_context_default_params"));
    Parameters parameters{};
    defaults(&parameters);
    const size_t sizes = parameters.find<uint32_t>({512, 2048, 512, 1}, 0, 1);
    const size_t flash = parameters.find<int32_t>({-1, -1, -1, -1, 0, 0}, 16, 128) + 12;
    const size_t types = parameters.find<int32_t>({1, 1}, flash, 256);
    // embeddings, offload_kqv, no_perf, op_offload, swa_full, kv_unified
    const size_t switches = parameters.find<uint8_t>({0, 1, 1, 1, 1, 0}, types + 8, 320, 4);
    for (const size_t offset : {sizes, sizes + 4, sizes + 8, sizes + 12, flash, types, types + 4}) {
      parameters.set(offset, static_cast<uint32_t>(request.number()));
    }
    for (const size_t offset : {switches + 1, switches + 4, switches + 5})
      parameters.set(offset, request.number() != 0);
    return parameters;
  }

  void* library_;
  std::vector<void*> gpus_;
  void* model_ = nullptr;
  std::string placement_;
  std::vector<Override> overrides_;  // the model keeps asking whether there are any
  size_t switches_ = 0;
};

}  // namespace

Message answer_for_llama(void* library, const std::string& path, Request& request) {
  static Llama llama(library, path);
  return request.text() == "gpus" ? llama.gpu_names() : llama.dry_run(request);
}

}  // namespace tenure::cli
