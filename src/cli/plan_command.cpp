#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/plan/buffers.hpp"
#include "cli/plan/llama_words.hpp"
#include "cli/plan/model.hpp"
#include "cli/plan/options.hpp"

namespace tenure::cli {
namespace {

bool was_given(const Option& option) {
  if (const auto* flag = std::get_if<bool*>(&option.target)) return **flag;
  if (const auto* list = std::get_if<std::vector<std::string>*>(&option.target)) return !(*list)->empty();
  return std::get<std::optional<std::string>*>(option.target)->has_value();
}

struct Group {
  std::vector<FileKind> kinds;
  std::string_view subject;
  std::vector<Option> options;
};

std::vector<Option> gguf_options(PlanOptions& options) {
  const std::vector<std::string> on_off{"on", "off"};
  return {
      {"--ubatch", "N", "GGUF: the micro-batch in tokens (default 512)", &options.micro_batch},
      {"--flash-attn", "", "GGUF: flash attention (default on)", &options.flash_attention, on_off},
      {"--gpu-layers", "N", "GGUF: how many layers go on the GPUs (default all)", &options.gpu_layers},
      {"--tensor-split", "A,B...", "GGUF: each GPU's share of them (default by memory)", &options.tensor_split},
      {"--swa-full", "", "GGUF: a full cache on sliding-window layers (default on)", &options.swa_full, on_off},
      {"--kv-unified", "", "GGUF: the sequences share one cache (default off)", &options.kv_unified, on_off},
      {"--kv-offload", "", "GGUF: the cache is with its layers, not on the host", &options.kv_offload, on_off},
      {"--n-cpu-moe", "N", "GGUF: keep the experts of the first N layers, or all, on the host", &options.cpu_moe},
      {"--override-tensor", "REGEX=CPU", "GGUF: keep the tensors that match on the host", &options.overrides},
      {"--cache-ram", "SIZE", "GGUF: count llama-server's prompt cache; a bare number is MiB", &options.cache_ram},
      {"--mmproj", "FILE", "GGUF: a vision or audio projector", &options.projector},
      {"--mmproj-offload", "", "GGUF: it is on the first GPU (default on)", &options.projector_offload, on_off},
      {"--image-max-tokens", "N", "GGUF: the largest image that it is given", &options.image_tokens},
      {"--model-draft", "FILE", "GGUF: a draft model", &options.draft},
      {"--gpu-layers-draft", "N", "GGUF: how many of its layers go on the GPUs", &options.draft_gpu_layers},
      {"--cache-type-draft", "K[,V]", "GGUF: its cache's type (default f16)", &options.draft_cache_type},
  };
}

std::vector<Group> option_groups(PlanOptions& options) {
  using enum FileKind;
  const std::vector<std::string> on_off{"on", "off"};
  return {
      {{kBuffers},
       "a list of buffers; for a model, use --device NAME=SIZE",
       {{"--capacity", "[SPACE=]SIZE", "Buffers: the room in one space, or in all others", &options.capacities}}},
      {{kGguf, kOnnx, kHuggingFace},
       "a model",
       {{"--device", "NAME=SIZE", "Model: a GPU or the host, and its memory; cuda:N or auto detects it",
         &options.devices},
        {"--gpu-overhead", "SIZE", "Model: the allowance for each GPU's runtime", &options.gpu_overhead},
        {"--beside", "PID", "Model: plan in the room that this running process has left", &options.beside}}},
      {{kGguf, kOnnx},
       "a GGUF or ONNX model",
       {{"--engine", "PATH", "Model: ask this libllama or libonnxruntime, or none", &options.engines}}},
      {{kGguf, kHuggingFace},
       "a GGUF model or a Hugging Face folder",
       {{"--ctx", "N", "Model: the context in tokens (default: what it was trained for)", &options.context},
        {"--parallel,--batch", "N", "Model: how many sequences run at once (default 1)", &options.parallel},
        {"--cache-type", "K[,V]", "Model: the KV cache's type, such as q8_0, or fp8 for Hugging Face",
         &options.cache_type}}},
      {{kGguf}, "a GGUF model", gguf_options(options)},
      {{kOnnx},
       "an ONNX model",
       {{"--shape", "[INPUT=]8x512", "ONNX: the shape of one input, or of all", &options.shapes},
        {"--fill", "INPUT=NUMBER", "ONNX: the value of an input's elements", &options.fills},
        {"--mem-pattern", "", "ONNX: the session's memory pattern (default on)", &options.memory_pattern, on_off},
        {"--arena", "", "ONNX: the session's arena (default on)", &options.arena, on_off},
        {"--pool", "", "ONNX: as under tenure run --pool", &options.pool}}},
      {{kHuggingFace},
       "a Hugging Face folder",
       {{"--dtype", "TYPE", "Hugging Face: load it as float32, float16 or bfloat16", &options.dtype}}},
  };
}

int run(PlanOptions& options) {
  std::vector<FileKind> kinds;
  for (const std::string& file : options.files) {
    if (std::error_code absent; options.output && std::filesystem::equivalent(file, *options.output, absent)) {
      throw InputError(strf("{} is the input, and is not overwritten", printable(*options.output)));
    }
    kinds.push_back(kind_of_file(file));
    if (kinds.back() == FileKind::kBuffers && options.files.size() > 1) {
      throw InputError(strf("{} is no model, and only models are planned together", printable(file)));
    }
  }
  // An option for another kind of file would otherwise be ignored, and the answer taken to honour it.
  for (const Group& group : option_groups(options)) {
    if (std::ranges::find_first_of(kinds, group.kinds) != kinds.end()) continue;
    const auto given = std::ranges::find_if(group.options, was_given);
    if (given != group.options.end()) throw InputError(strf("{} applies only to {}", given->names, group.subject));
  }
  options.file = options.files.front();
  return kinds.front() == FileKind::kBuffers ? plan_buffers(options) : plan_models(options);
}

}  // namespace

Command plan_command() {
  const auto options = std::make_shared<PlanOptions>();
  Command command{
      .name = "plan",
      .summary = "Say whether buffers or models fit, and how much every device needs",
      .examples =
          "  tenure plan buffers.csv --capacity 1M --format csv\n"
          "  tenure plan model.gguf --ctx 8192 --device cuda0=8G\n"
          "  tenure plan --device cuda0=8G llama-server -m model.gguf -c 8192 -ngl 99 -np 4\n"
          "  tenure plan model.onnx --shape 8x512\n"
          "  tenure plan model.gguf reranker.onnx --beside 4711\n",
      .options = {{"FILE", "", "A CSV list of buffers, or models: GGUF, ONNX or Hugging Face folders", &options->files},
                  {"--format", "", "csv is for buffers only", &options->format, {"text", "json", "csv", "html"}},
                  {"-o,--output", "FILE", "Write to this file, not to standard output", &options->output},
                  {"--time-limit", "TIME", "How long to search for a packing (default 1s), or to wait for an engine",
                   &options->time_limit}},
      .run = [options] { return run(*options); },
      .take_foreign_words = [options](const auto& words) { return take_llama_words(words, *options); },
  };
  for (const Group& group : option_groups(*options)) {
    command.options.insert(command.options.end(), group.options.begin(), group.options.end());
  }
  return command;
}

}  // namespace tenure::cli
