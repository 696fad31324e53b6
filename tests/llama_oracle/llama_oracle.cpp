// llama_oracle MODEL.gguf: what llama.cpp itself allocates.
// For each line of llama.cpp flags on standard input, it prints a JSON list of [weights, kv, compute]: host, then GPUs.
// llama_oracle MODEL.gguf PROJECTOR.gguf on|off: the log of loading a projector, with or without flash attention.
#include <llama.h>
#include <mtmd.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// libllama exports this for its own tools, and installs no header for it.
struct llama_memory_breakdown_data {
  size_t model = 0;
  size_t context = 0;
  size_t compute = 0;
};
std::map<ggml_backend_buffer_type_t, llama_memory_breakdown_data> llama_get_memory_breakdown(const llama_context*);

namespace {

ggml_type type_named(const std::string& name) {
  for (int id = 0; id < GGML_TYPE_COUNT; ++id) {
    if (name == ggml_type_name(static_cast<ggml_type>(id))) return static_cast<ggml_type>(id);
  }
  throw std::runtime_error("unknown type " + name);
}

// With the defaults of llama.cpp's programs, where those differ from its library's.
struct Setup {
  llama_model_params model = llama_model_default_params();
  llama_context_params context = llama_context_default_params();
  std::vector<float> split;
  std::vector<std::string> patterns;
  std::vector<llama_model_tensor_buft_override> overrides;
  size_t gpus = 1;

  explicit Setup(const std::string& line) {
    model.use_mmap = false;
    context.swa_full = false;
    std::istringstream words(line);
    for (std::string flag; words >> flag;) {
      if (flag == "--swa-full") {
        context.swa_full = true;
      } else if (flag == "-kvu") {
        context.kv_unified = true;
      } else if (flag == "-nkvo") {
        context.offload_kqv = false;
      } else if (flag == "--no-repack") {
        model.use_extra_bufts = false;
      } else if (std::string value; words >> value) {
        set(flag, value);
      }
    }
    // A dry run forgets which steps llama.cpp pins to which device, so with GPUs the model is really loaded.
    model.no_alloc = gpus == 0 || std::getenv("ORACLE_DRY_RUN");
    split.resize(llama_max_devices());
    model.tensor_split = split.data();
    for (const std::string& pattern : patterns) overrides.push_back({pattern.c_str(), ggml_backend_cpu_buffer_type()});
    overrides.push_back({});
    model.tensor_buft_overrides = overrides.data();
  }

  void set(const std::string& flag, const std::string& value) {
    const std::map<std::string, uint32_t*> counts{
        {"-c", &context.n_ctx}, {"-b", &context.n_batch}, {"-ub", &context.n_ubatch}, {"-np", &context.n_seq_max}};
    if (counts.contains(flag)) {
      *counts.at(flag) = std::stoi(value);
    } else if (flag == "-fa") {
      context.flash_attn_type = value == "on" ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    } else if (flag == "-ctk" || flag == "-ctv") {
      (flag == "-ctk" ? context.type_k : context.type_v) = type_named(value);
    } else if (flag == "-ngl") {
      model.n_gpu_layers = std::stoi(value);
    } else if (flag == "-ncmoe") {
      for (int layer = 0; layer < std::stoi(value); ++layer) {
        patterns.push_back("blk\\." + std::to_string(layer) + "\\.ffn_(up|down|gate|gate_up)_(ch|)exps");
      }
    } else if (flag == "-ot") {
      patterns.push_back(value.substr(1, value.rfind('=') - 1));
    } else if (flag == "-dev" && value == "none") {
      gpus = 0;
    } else if (flag == "-ts") {
      std::istringstream shares(value);
      for (std::string share; std::getline(shares, share, ',');) split.push_back(std::stof(share));
      gpus = split.size();
    } else {
      throw std::runtime_error("unknown flag " + flag);
    }
  }
};

std::vector<ggml_backend_dev_t> first_gpus(size_t count) {
  std::vector<ggml_backend_dev_t> gpus;
  for (size_t index = 0; index < count; ++index) {
    gpus.push_back(ggml_backend_dev_by_name(("Vulkan" + std::to_string(index)).c_str()));
    if (!gpus.back()) throw std::runtime_error("too few Vulkan devices");
  }
  return gpus;
}

void measure(const char* path, const std::string& flags) {
  Setup setup(flags);
  std::vector<ggml_backend_dev_t> devices = first_gpus(setup.gpus);
  devices.push_back(nullptr);
  setup.model.devices = devices.data();
  llama_model* model = llama_model_load_from_file(path, setup.model);
  llama_context* context = model ? llama_init_from_model(model, setup.context) : nullptr;
  if (!context) throw std::runtime_error("llama.cpp refused " + flags);

  std::vector<std::array<size_t, 3>> spaces(setup.gpus + 1);
  for (const auto& [buffer_type, bytes] : llama_get_memory_breakdown(context)) {
    size_t space = 0;
    for (size_t gpu = 0; gpu < setup.gpus; ++gpu) {
      if (buffer_type == ggml_backend_dev_buffer_type(devices[gpu])) space = gpu + 1;
    }
    spaces[space][0] += bytes.model;
    spaces[space][1] += bytes.context;
    spaces[space][2] += bytes.compute;
  }
  const char* separator = "[";
  for (const auto& [weights, kv, compute] : spaces) {
    std::cout << separator << "[" << weights << "," << kv << "," << compute << "]";
    separator = ",";
  }
  std::cout << "]\n";
  llama_free(context);
  llama_model_free(model);
}

int load_projector(const char* path, const char* projector, const std::string& flash) {
  Setup setup("-dev none");
  llama_model* model = llama_model_load_from_file(path, setup.model);
  mtmd_context_params parameters = mtmd_context_params_default();
  parameters.use_gpu = false;
  parameters.flash_attn_type = flash == "on" ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  return model && mtmd_init_from_file(projector, model, parameters) ? 0 : 1;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2 && count != 4) return 2;
  llama_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR || std::getenv("GGML_SCHED_DEBUG")) std::cerr << text;
      },
      nullptr);
  llama_backend_init();
  // BLAS shares the CPU's compute buffer, which the breakdown would then count twice.
  if (ggml_backend_reg_t blas = ggml_backend_reg_by_name("BLAS")) ggml_backend_unload(blas);
  if (count == 4) return load_projector(arguments[1], arguments[2], arguments[3]);
  for (std::string flags; std::getline(std::cin, flags);) measure(arguments[1], flags);
}
