#include "cli/plan/llama_words.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/words.hpp"

namespace tenure::cli {
namespace {

using Field = std::optional<std::string> PlanOptions::*;

// Names are separated by spaces. With a `fixed` value, the flag takes none of its own.
struct Spelling {
  std::string_view names;
  Field field;
  const char* fixed = nullptr;
};

constexpr Spelling kSpellings[] = {
    {"-c --ctx-size", &PlanOptions::context},
    {"-ub --ubatch-size", &PlanOptions::micro_batch},
    {"-b --batch-size", &PlanOptions::logical_batch},
    {"-np", &PlanOptions::parallel},
    {"-ngl --n-gpu-layers", &PlanOptions::gpu_layers},
    {"-ts", &PlanOptions::tensor_split},
    {"-kvu", &PlanOptions::kv_unified, "on"},
    {"-no-kvu --no-kv-unified", &PlanOptions::kv_unified, "off"},
    {"-kvo", &PlanOptions::kv_offload, "on"},
    {"-nkvo --no-kv-offload", &PlanOptions::kv_offload, "off"},
    {"-ncmoe", &PlanOptions::cpu_moe},
    {"-cmoe --cpu-moe", &PlanOptions::cpu_moe, "all"},
    {"-cram", &PlanOptions::cache_ram},
    {"-mm", &PlanOptions::projector},
    {"--no-mmproj-offload", &PlanOptions::projector_offload, "off"},
    {"-md --spec-draft-model", &PlanOptions::draft},
    {"-ngld --n-gpu-layers-draft --spec-draft-ngl", &PlanOptions::draft_gpu_layers},
};

// tenure says on or off, where llama.cpp may say nothing.
constexpr Spelling kSwitches[] = {
    {"-fa --flash-attn", &PlanOptions::flash_attention},
    {"--swa-full", &PlanOptions::swa_full},
    {"--kv-unified", &PlanOptions::kv_unified},
    {"--kv-offload", &PlanOptions::kv_offload},
    {"--mmproj-offload", &PlanOptions::projector_offload},
};

// These leave the planned memory as it is.
constexpr std::string_view kPlainFlags =
    "--jinja --no-jinja --mlock --mmap --no-mmap -dio --direct-io -ndio --no-direct-io -nr --no-repack --repack "
    "--no-host --metrics --props --slots --no-slots --webui --no-webui --ui --no-ui --embedding --embeddings --rerank "
    "--reranking -cb --cont-batching -nocb --no-cont-batching --context-shift --no-context-shift --warmup --no-warmup "
    "-v --verbose --log-verbose --log-disable --log-prefix --no-log-prefix --log-timestamps --no-log-timestamps "
    "--offline --perf --no-perf -e --escape --no-escape --ignore-eos -sp --special -cnv --conversation -no-cnv "
    "--no-conversation -i --interactive -if --interactive-first -st --single-turn --simple-io --no-display-prompt "
    "--cache-prompt --no-cache-prompt --no-mmproj --check-tensors --reuse-port --prefill-assistant "
    "--no-prefill-assistant --spm-infill --op-offload -mli --multiline-input --cache-idle-slots --no-cache-idle-slots";
constexpr std::string_view kPlainOptions =
    "--host --port -a --alias --api-key --api-key-file --api-prefix --path --ssl-key-file --ssl-cert-file -to "
    "--timeout -t --threads -tb --threads-batch --threads-http -td --threads-draft -C --cpu-mask -Cr --cpu-range "
    "--cpu-strict --prio --prio-batch --poll --numa -n --predict --n-predict --keep -p --prompt -f --file -sys "
    "--system-prompt -r --reverse-prompt -s --seed --temp --temperature --top-k --top-p --min-p --typical --typical-p "
    "--top-nsigma --top-n-sigma --xtc-probability --xtc-threshold --repeat-last-n --repeat-penalty --presence-penalty "
    "--frequency-penalty --dry-multiplier --dry-base --dry-allowed-length --dry-penalty-last-n --dynatemp-range "
    "--dynatemp-exp --mirostat --mirostat-lr --mirostat-ent --samplers --sampler-seq -l --logit-bias --grammar "
    "--grammar-file -j --json-schema -jf --json-schema-file --rope-scaling --rope-scale --rope-freq-base "
    "--rope-freq-scale --yarn-orig-ctx --yarn-ext-factor --yarn-attn-factor --yarn-beta-slow --yarn-beta-fast -dt "
    "--defrag-thold --chat-template --chat-template-file --chat-template-kwargs --reasoning-format --reasoning-budget "
    "--cache-reuse --slot-save-path --media-path -sps --slot-prompt-similarity --pooling --embd-normalize --log-file "
    "-lv --verbosity --log-verbosity -mg --main-gpu -fitt --fit-target -fitc --fit-ctx -ctxcp --ctx-checkpoints "
    "--swa-checkpoints -cpent --checkpoint-every-n-tokens --draft --draft-n --draft-max --draft-min --draft-n-min "
    "--draft-p-min --spec-draft-n-max --spec-draft-n-min --spec-draft-p-min --image-min-tokens --image --audio "
    "--sleep-idle-seconds --tags";
constexpr std::string_view kPlainSwitches = "-fit --fit --log-colors -co --color -rea --reasoning";

// These change it, in ways that tenure does not plan.
constexpr std::string_view kUnplanned =
    "--lora --lora-scaled --control-vector --control-vector-scaled --override-kv --no-op-offload --rpc -otd "
    "--override-tensor-draft -cmoed --cpu-moe-draft -ncmoed --n-cpu-moe-draft -cd --ctx-size-draft --spec-type -mv "
    "--model-vocoder";
constexpr std::string_view kDownloads = "-hf -hfr --hf-repo -hff --hf-file -mu --model-url -dr --docker-repo -hfd";

bool is_among(std::string_view word, std::string_view names) {
  return word.starts_with('-') && std::ranges::count(pieces_of(names, " "), word) > 0;
}

bool is_program(std::string_view word) {
  const std::string_view name = file_name(word);
  return name == "llama-server" || name == "llama-cli" || name == "llama-completion" || name == "llama-embedding" ||
         name == "llama-mtmd-cli" || name == "llama-fit-params";
}

class Words {
 public:
  Words(const std::vector<std::string>& words, PlanOptions& options) : words_(words), options_(options) {}

  std::vector<std::string> take() && {
    for (; at_ < words_.size(); ++at_) {
      const std::string& word = words_[at_];
      if (word == "--" && !(at_ + 1 < words_.size() && is_program(words_[at_ + 1]))) {
        left_.insert(left_.end(), words_.begin() + static_cast<ptrdiff_t>(at_), words_.end());
        break;
      }
      if (word == "--engine" && at_ + 1 < words_.size()) {
        left_.insert(left_.end(), {word, words_[++at_]});
      } else if (is_program(word)) {
        program_ = file_name(word);
      } else if (word != "--" && word != "\\" && !take_flag(word)) {
        left_.push_back(word);
      }
    }
    finish();
    return std::move(left_);
  }

 private:
  std::string value() {
    if (attached_) return *attached_;
    if (at_ + 1 == words_.size()) throw InputError(strf("{} needs a value", printable(words_[at_])));
    return words_[++at_];
  }

  // Nothing if the next word is no such value.
  std::optional<std::string> switch_value() {
    const std::string next = lower_case(attached_.value_or(at_ + 1 < words_.size() ? words_[at_ + 1] : ""));
    const bool on = next == "on" || next == "auto" || next == "1" || next == "true" || next == "enabled";
    const bool off = next == "off" || next == "0" || next == "false" || next == "disabled";
    if (!on && !off && attached_) throw InputError(strf("{} must be on or off", printable(words_[at_])));
    if (!on && !off) return std::nullopt;
    value();
    return on ? "on" : "off";
  }

  bool take_flag(const std::string& word) {
    const size_t equals = word.starts_with("--") ? word.find('=') : std::string::npos;
    const std::string name = word.substr(0, equals);
    attached_ = equals == std::string::npos ? std::nullopt : std::optional(word.substr(equals + 1));
    for (const Spelling& spelling : kSpellings) {
      if (!is_among(name, spelling.names)) continue;
      options_.*spelling.field = spelling.fixed ? spelling.fixed : value();
      options_.gpus_optional |= spelling.field == &PlanOptions::gpu_layers;
      return true;
    }
    for (const Spelling& spelling : kSwitches) {
      if (!is_among(name, spelling.names)) continue;
      options_.*spelling.field = switch_value().value_or("on");
      return true;
    }
    return take_special(name) || take_unused(name);
  }

  bool take_special(const std::string& name) {
    if (is_among(name, "-m --model")) {
      left_.push_back(value());
    } else if (is_among(name, "-ctk --cache-type-k -ctv --cache-type-v")) {
      types_[name.back() == 'v'] = value();
    } else if (is_among(name, "-ctkd --cache-type-k-draft --spec-draft-type-k")) {
      types_[2] = value();
    } else if (is_among(name, "-ctvd --cache-type-v-draft --spec-draft-type-v")) {
      types_[3] = value();
    } else if (name == "-ot") {
      left_.push_back("--override-tensor=" + value());
    } else if (is_among(name, "-devd --device-draft")) {
      if (value() == "none") options_.draft_gpu_layers = "0";
    } else if (is_among(name, "-dev --device")) {
      take_devices(value(), name == "-dev" || !program_.empty());
    } else if (is_among(name, "-sm --split-mode")) {
      if (const std::string mode = value(); mode != "layer") {
        throw InputError(strf("{} {}: tenure plans only a split by layers", name, printable(mode)));
      }
    } else {
      return false;
    }
    return true;
  }

  void take_devices(const std::string& list, bool llamas) {
    if (list == "none") {
      options_.no_gpu = true;
    } else if (llamas && list.find('=') == std::string::npos && list != "auto") {
      for (const std::string_view name : pieces_of(list, ",")) named_devices_.emplace_back(name);
    } else {
      left_.insert(left_.end(), {"--device", list});
      sized_gpu_ |= !lower_case(list).starts_with("host") && !lower_case(list).starts_with("cpu");
    }
  }

  bool take_unused(const std::string& name) {
    if (is_among(name, kUnplanned)) {
      throw InputError(
          strf("{} changes the memory in a way that tenure does not plan; leave it out, and leave room", name));
    }
    if (is_among(name, kDownloads)) throw InputError(strf("{}: tenure downloads nothing; name the model's file", name));
    if (is_among(name, kPlainOptions)) {
      value();
    } else if (is_among(name, kPlainSwitches)) {
      switch_value();
    } else {
      return is_among(name, kPlainFlags);
    }
    return true;
  }

  void finish() {
    const auto pair = [&](size_t first, std::optional<std::string>& into) {
      if (types_[first] || types_[first + 1])
        into = types_[first].value_or("f16") + "," + types_[first + 1].value_or("f16");
    };
    pair(0, options_.cache_type);
    pair(2, options_.draft_cache_type);
    // A size that the user gave says more than a name to detect.
    for (const std::string& name : sized_gpu_ ? std::vector<std::string>() : named_devices_) {
      left_.insert(left_.end(), {"--device", name});
    }
    if (program_.empty()) return;
    options_.server = program_ == "llama-server";
    options_.gpus_optional = true;
    if (!options_.swa_full) options_.swa_full = "off";
    if (!options_.logical_batch) options_.logical_batch = "2048";
  }

  const std::vector<std::string>& words_;
  PlanOptions& options_;
  size_t at_ = 0;
  std::optional<std::string> attached_;  // as in --flag=value
  std::vector<std::string> left_;
  std::string program_;
  std::optional<std::string> types_[4];  // K and V, and then the draft's
  std::vector<std::string> named_devices_;
  bool sized_gpu_ = false;
};

}  // namespace

std::vector<std::string> take_llama_words(const std::vector<std::string>& words, PlanOptions& options) {
  return Words(words, options).take();
}

}  // namespace tenure::cli
