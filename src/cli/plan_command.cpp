#include "cli/plan_command.hpp"

#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/plan_buffers.hpp"
#include "cli/plan_model.hpp"
#include "cli/plan_options.hpp"
#include "model/gguf.hpp"

namespace tenure::cli {
namespace {

bool was_given(const Option& option) {
  if (const auto* flag = std::get_if<bool*>(&option.target)) return **flag;
  if (const auto* list = std::get_if<std::vector<std::string>*>(&option.target)) return !(*list)->empty();
  return std::get<std::optional<std::string>*>(option.target)->has_value();
}

// An option for the other kind of file would otherwise be ignored, and the answer taken to honour it.
void refuse(const std::vector<Option>& options, std::string_view kind) {
  for (const Option& option : options) {
    if (was_given(option)) throw InputError(strf("{} applies only to {}", option.names, kind));
  }
}

std::vector<Option> buffer_options(PlanOptions& options) {
  return {
      {"--capacity", "[SPACE=]SIZE", "Buffers: the room in one space, or in all others", &options.capacities},
      {"--time-limit", "TIME", "Buffers: how long to search (default 1s)", &options.time_limit},
  };
}

std::vector<Option> model_options(PlanOptions& options) {
  return {
      {"--ctx", "N", "Model: the context length in tokens", &options.context},
      {"--ubatch", "N", "Model: the micro-batch in tokens", &options.micro_batch},
      {"--flash-attn", "", "Model: flash attention", &options.flash_attention, {"on", "off"}},
      {"--device", "NAME=SIZE", "Model: a GPU or the host, and its memory; cuda:N or auto detects it",
       &options.devices},
      {"--gpu-layers", "N", "Model: how many layers go on the GPUs (default all)", &options.gpu_layers},
      {"--tensor-split", "A,B...", "Model: each GPU's share of them (default by memory)", &options.tensor_split},
      {"--cache-type", "K[,V]", "Model: the KV cache's type, such as q8_0 (default f16)", &options.cache_type},
      {"--swa-full", "", "Model: a full cache on sliding-window layers (default on)", &options.swa_full, {"on", "off"}},
  };
}

int run(PlanOptions& options) {
  if (std::error_code absent; options.output && std::filesystem::equivalent(*options.file, *options.output, absent)) {
    throw InputError(strf("{} is the input, and is not overwritten", printable(*options.output)));
  }
  if (model::looks_like_gguf(*options.file)) {
    refuse(buffer_options(options), "a list of buffers; for a model, use --device NAME=SIZE");
    return plan_model(options);
  }
  refuse(model_options(options), "a GGUF model");
  return plan_buffers(options);
}

}  // namespace

Command plan_command() {
  const auto options = std::make_shared<PlanOptions>();
  Command command{
      .name = "plan",
      .summary = "Say whether buffers or a model fit, and how much every device needs",
      .examples =
          "  tenure plan buffers.csv --capacity 1M --format csv\n"
          "  tenure plan model.gguf --ctx 8192 --device cuda0=8G\n"
          "  tenure plan model.gguf --format html -o plan.html\n",
      .options = {{"FILE", "", "A CSV list of buffers, or a GGUF model", &options->file},
                  {"--format", "", "csv is for buffers only", &options->format, {"text", "json", "csv", "html"}},
                  {"-o,--output", "FILE", "Write to this file, not to standard output", &options->output}},
      .run = [options] { return run(*options); },
  };
  for (const auto& group : {buffer_options(*options), model_options(*options)}) {
    command.options.insert(command.options.end(), group.begin(), group.end());
  }
  return command;
}

}  // namespace tenure::cli
