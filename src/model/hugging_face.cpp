#include "model/hugging_face.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "base/text.hpp"
#include "model/json_file.hpp"

namespace tenure::model {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Keys = std::initializer_list<const char*>;

constexpr uint64_t kMaxLayers = 4096;
constexpr uint64_t kMaxLength = uint64_t{1} << 20;

// Models with several towers keep the language model's figures apart.
const Json* text_part(const Json& root) {
  for (const char* key : {"text_config", "llm_config", "language_config", "decoder"}) {
    if (root.contains(key) && root[key].is_object()) return &root[key];
  }
  return &root;
}

// Each figure has had several names.
class Config {
 public:
  explicit Config(const std::string& path) : file_(path), text_(*text_part(file_.root())) {}

  const Json* find(Keys keys) const {
    for (const Json* part : {&text_, &file_.root()}) {
      for (const char* key : keys) {
        if (part->contains(key) && !(*part)[key].is_null()) return &(*part)[key];
      }
    }
    return nullptr;
  }

  // 0 if there is none.
  uint64_t number(Keys keys, uint64_t most = kMaxLength) const {
    for (const char* key : keys) {
      if (!text_.contains(key) || text_[key].is_null()) continue;
      const double value = text_[key].is_number() ? text_[key].get<double>() : -1;
      if (value >= 0 && value <= static_cast<double>(most) && value == std::floor(value)) {
        return static_cast<uint64_t>(value);
      }
      file_.reject(key, strf("{} must be a whole number from 0 to {}", key, with_commas(most)));
    }
    return 0;
  }

  bool flag(const char* key, bool usual) const {
    const Json* value = find({key});
    if (value && !value->is_boolean()) file_.reject(key, strf("{} must be true or false", key));
    return value ? value->get<bool>() : usual;
  }

  std::string text(Keys keys) const {
    const Json* value = find(keys);
    if (value && value->is_array() && !value->empty()) value = &value->front();
    return value && value->is_string() ? value->get<std::string>() : "";
  }

  // Of a list that has a word for each layer; empty if there is no such list.
  std::string word(const char* key, size_t layer) const {
    const Json* list = find({key});
    if (!list) return "";
    if (list->is_string() && layer < list->get_ref<const std::string&>().size()) {
      return list->get_ref<const std::string&>().substr(layer, 1);
    }
    if (!list->is_array() || layer >= list->size() || !(*list)[layer].is_string()) {
      file_.reject(key, strf("{} does not say what layer {} is", key, layer));
    }
    return (*list)[layer];
  }

  const JsonFile& file() const { return file_; }

 private:
  JsonFile file_;
  const Json& text_;
};

uint64_t layer_count(const Config& config) {
  return config.number(
      {"num_decoder_layers", "decoder_layers", "num_hidden_layers", "n_layer", "num_layers", "n_layers"}, kMaxLayers);
}

class CacheReader {
 public:
  CacheReader(const Config& config, HuggingFaceModel& model)
      : config_(config),
        model_(model),
        family_(config.text({"model_type"})),
        width_(config.number({"hidden_size", "n_embd", "d_model", "n_embed", "dim"})),
        heads_(config.number({"decoder_attention_heads", "num_attention_heads", "n_head", "num_heads", "n_heads"})) {}

  void read() {
    const bool has_encoder = config_.flag("is_encoder_decoder", false);
    if (!has_encoder && !generates()) {
      model_.cache.emplace();
      return;
    }
    std::vector<CachedLayer> layers(layer_count(config_));
    if (layers.empty()) model_.why_unknown = "config.json does not give the number of layers";
    const uint64_t borrowers = std::min<uint64_t>(config_.number({"num_kv_shared_layers"}), layers.size());
    for (size_t index = 0; index + borrowers < layers.size() && model_.why_unknown.empty(); ++index) {
      layers[index] = layer(index);
      if (has_encoder) layers[index].per_source_token = layers[index].per_token;
    }
    model_.source_tokens = config_.number({"max_source_positions"});
    if (model_.why_unknown.empty()) model_.cache = std::move(layers);
  }

 private:
  bool generates() const {
    const std::string name = config_.text({"architectures"});
    if (name.empty()) return config_.find({"num_key_value_heads", "n_ctx", "state_size"}) != nullptr;
    return name.ends_with("CausalLM") || name.ends_with("LMHeadModel") || name.ends_with("Generation") ||
           config_.flag("is_decoder", false) || config_.find({"auto_map"}) != nullptr;
  }

  std::string kind_of(size_t index) const {
    for (const char* key : {"layer_types", "layers_block_type", "hybrid_override_pattern"}) {
      if (std::string kind = config_.word(key, index); !kind.empty()) return kind;
    }
    if (const uint64_t period = config_.number({"full_attention_interval"})) {
      return (index + 1) % period == 0 ? "full_attention" : "linear_attention";
    }
    if (const uint64_t period = config_.number({"attn_layer_period"})) {
      return index % period == config_.number({"attn_layer_offset"}) ? "attention" : "mamba";
    }
    if (const Json* full = config_.find({"full_attn_idxs", "attn_layer_indices"}); full && full->is_array()) {
      if (full->size() > kMaxLayers)
        config_.file().reject("full_attn_idxs", "it lists more layers than a model can have");
      const bool attends = std::ranges::find(*full, Json(index)) != full->end();
      return attends ? "attention" : config_.find({"conv_L_cache"}) ? "conv" : "mamba";
    }
    if (family_ == "falcon_h1") return "both";
    if (family_.find("mamba") != std::string::npos && heads_ == 0) return "mamba";
    if (family_ == "mamba2") return "mamba";
    if (config_.find({"linear_attn_config", "block_types", "mamba_d_state", "compress_ratios"}) ||
        family_.starts_with("rwkv")) {
      return family_;
    }
    if (window() == 0 || index < config_.number({"max_window_layers"})) return "full_attention";
    uint64_t period = config_.number({"sliding_window_pattern", "_sliding_window_pattern"});
    if (period == 0) period = family_ == "gemma2" || family_ == "gpt_oss" ? 2 : family_ == "gemma3_text" ? 6 : 0;
    return period != 0 && (index + 1) % period == 0 ? "full_attention" : "sliding_attention";
  }

  uint64_t window() const {
    if (!config_.flag("use_sliding_window", true)) return 0;
    return config_.number({"sliding_window", "attention_chunk_size"}, UINT32_MAX);
  }

  CachedLayer layer(size_t index) {
    const std::string kind = kind_of(index);
    if (kind == "full_attention" || kind == "attention" || kind == "*") return {attention(true)};
    if (kind == "sliding_attention" || kind == "chunked_attention") return {attention(false), window()};
    if (kind == "linear_attention" && config_.find({"linear_num_value_heads"})) return delta_net();
    if (kind == "conv") return {.history = width_ * config_.number({"conv_L_cache"})};
    if (kind == "-" || kind == "E" || kind == "mlp" || kind == "moe") return {};
    if (kind == "mamba" || kind == "M" || kind == "both") {
      CachedLayer read = state_space();
      if (kind == "both") read.per_token = attention(true);
      return read;
    }
    model_.why_unknown = strf("tenure does not know what layers of the kind '{}' keep", kind);
    return {};
  }

  uint64_t attention(bool global) {
    if (heads_ == 0 || width_ == 0) {
      model_.why_unknown = "config.json does not give the attention's heads and width";
      return 0;
    }
    if (const uint64_t rank = config_.number({"kv_lora_rank"})) {
      const uint64_t rope = config_.number({"qk_rope_head_dim"});
      model_.expanded_per_token +=
          heads_ * (config_.number({"qk_nope_head_dim"}) + rope + config_.number({"v_head_dim"}));
      return rank + rope;
    }
    uint64_t head = config_.number({"head_dim", "d_kv", "attention_head_dim", "kv_channels"});
    if (head == 0) head = family_.starts_with("gemma") ? 256 : width_ / heads_;
    uint64_t kv_heads = config_.number({"num_key_value_heads", "num_kv_heads", "multi_query_group_num"}, heads_);
    if (global && config_.find({"global_head_dim"})) {
      head = config_.number({"global_head_dim"});
      if (const uint64_t own = config_.number({"num_global_key_value_heads"})) kv_heads = own;
    }
    if (config_.flag("multi_query", false) && !config_.flag("new_decoder_architecture", false)) kv_heads = 1;
    const uint64_t value_head = config_.number({"v_head_dim"});
    return (kv_heads ? kv_heads : heads_) * (head + (value_head ? value_head : head));
  }

  CachedLayer delta_net() const {
    const uint64_t key = config_.number({"linear_key_head_dim"});
    const uint64_t values = config_.number({"linear_num_value_heads"}) * config_.number({"linear_value_head_dim"});
    const uint64_t channels = 2 * config_.number({"linear_num_key_heads"}) * key + values;
    return {
        .history = channels * config_.number({"linear_conv_kernel_dim"}), .state = values * key, .float_state = true};
  }

  CachedLayer state_space() {
    const uint64_t state = config_.number({"state_size", "mamba_d_state", "ssm_state_size"});
    uint64_t inner = config_.number({"mamba_d_ssm"});
    if (inner == 0) inner = config_.number({"mamba_num_heads"}) * config_.number({"mamba_head_dim"});
    if (inner == 0) inner = width_ * config_.number({"expand", "mamba_expand"});
    if (state == 0 || inner == 0) model_.why_unknown = "config.json does not give the size of the recurrent state";
    const uint64_t channels = inner + 2 * config_.number({"n_groups", "mamba_n_groups"}) * state;
    return {.history = channels * config_.number({"conv_kernel", "mamba_d_conv"}), .state = inner * state};
  }

  const Config& config_;
  HuggingFaceModel& model_;
  std::string family_;
  uint64_t width_;
  uint64_t heads_;
};

// The number in "model.layers.12.mlp", for the language model's own layers.
std::optional<uint64_t> layer_in(std::string_view name) {
  constexpr std::string_view kPrefix = "model.layers.";
  uint64_t layer = 0;
  if (!name.starts_with(kPrefix) ||
      std::from_chars(name.begin() + kPrefix.size(), name.end(), layer).ec != std::errc()) {
    return std::nullopt;
  }
  return layer;
}

// Older checkpoints store masks and tables that the model now computes, and newer ones layers for drafting tokens.
bool is_left_unloaded(const std::string& name, const StoredTensor& tensor, uint64_t layers) {
  return (name.ends_with(".bias") && tensor.shape.size() == 4) || name.ends_with(".masked_bias") ||
         name.ends_with("rotary_emb.inv_freq") || name.starts_with("mtp.") ||
         (layers > 0 && layer_in(name).value_or(0) >= layers);
}

bool is_word_table(const std::string& name) {
  constexpr std::string_view kNames[] = {
      "embed_tokens.weight", "wte.weight",     "shared.weight",   "word_embeddings.weight",
      "embeddings.weight",   "lm_head.weight", "proj_out.weight", "predictions.decoder.weight"};
  return std::ranges::any_of(kNames, [&](std::string_view ending) { return name.ends_with(ending); });
}

void count_weights(const Checkpoint& checkpoint, const Config* config, HuggingFaceModel& model) {
  // With no key, each kind of model has its own habit, and one that does not tie its tables is the likelier to store
  // two.
  const bool tied = config && config->flag("tie_word_embeddings", config->flag("is_encoder_decoder", false));
  const uint64_t vocabulary = config ? config->number({"vocab_size"}, UINT32_MAX) : 0;
  const uint64_t layers = config && config->find({"num_nextn_predict_layers"}) ? layer_count(*config) : 0;
  const std::vector<uint64_t>* table = nullptr;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (is_left_unloaded(name, tensor, layers)) continue;
    if (tied && is_word_table(name) && tensor.shape.size() == 2 && tensor.shape[0] == vocabulary) {
      if (table && *table == tensor.shape) continue;
      table = &tensor.shape;
    }
    const bool converted = tensor.type->convertible && !model.quantised;
    const ElementType& type = converted ? *model.type : *tensor.type;
    const uint64_t bytes = (tensor.elements * type.bits + 7) / 8;
    model.bytes_by_type[std::string(type.name)] += bytes;
    model.weight_bytes += bytes;
    if (converted) model.convertible_elements += tensor.elements;
  }
}

// A checkpoint whose keys contradict its tensors would get another model's cache.
void check_against(const Config& config, const Checkpoint& checkpoint, const HuggingFaceModel& model) {
  const uint64_t layers = layer_count(config);
  uint64_t stored = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (const std::optional<uint64_t> layer = layer_in(name)) stored = std::max(stored, *layer + 1);
  }
  if (stored != 0 && layers > stored) {
    config.file().reject("num_hidden_layers",
                         strf("it gives {}, but the checkpoint has {}", plural(layers, "layer"), stored));
  }
  const auto keys = checkpoint.tensors.find("model.layers.0.self_attn.k_proj.weight");
  const auto values = checkpoint.tensors.find("model.layers.0.self_attn.v_proj.weight");
  if (model.quantised || !model.cache || model.cache->empty() || keys == checkpoint.tensors.end() ||
      values == checkpoint.tensors.end() || keys->second.shape.size() != 2 || values->second.shape.size() != 2) {
    return;
  }
  const uint64_t rows = keys->second.shape[0] + values->second.shape[0];
  if (rows != model.cache->front().per_token) {
    config.file().reject("num_key_value_heads",
                         strf("its heads make a token's keys and values {} numbers, but the checkpoint's make them {}",
                              model.cache->front().per_token, rows));
  }
}

const ElementType* commonest_type(const Checkpoint& checkpoint) {
  std::map<const ElementType*, uint64_t> elements{{element_type("float32"), 0}};
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (tensor.type->convertible) elements[tensor.type] += tensor.elements;
  }
  return std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

bool looks_like_hugging_face(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent) || file_name(path) == "config.json" || path.ends_with(".safetensors") ||
         path.ends_with(".safetensors.index.json");
}

HuggingFaceModel read_hugging_face(const std::string& path, const ElementType* type) {
  std::error_code absent;
  const fs::path config_path =
      (fs::is_directory(path, absent) ? fs::path(path) : fs::path(path).parent_path()) / "config.json";
  std::optional<Config> config;
  if (fs::exists(config_path, absent) || file_name(path) == "config.json") config.emplace(config_path);
  const Checkpoint checkpoint = read_checkpoint(path);
  HuggingFaceModel model{.type = type, .missing_bytes = checkpoint.missing_bytes};
  if (config) {
    model.architecture = config->text({"model_type"});
    model.quantised = config->find({"quantization_config"}) != nullptr;
    if (!model.type) model.type = element_type(config->text({"dtype", "torch_dtype"}));
    model.trained_context = config->number(
        {"max_target_positions", "max_position_embeddings", "n_positions", "max_seq_len", "seq_length"}, UINT32_MAX);
    if (model.architecture.empty() && !config->find({"architectures", "architecture"})) {
      config->file().reject("model_type", "not a model's configuration: it has no model_type");
    }
    CacheReader(*config, model).read();
    check_against(*config, checkpoint, model);
  } else {
    model.why_unknown = "there is no config.json beside the weights";
  }
  if (!model.type || !model.type->convertible) model.type = commonest_type(checkpoint);
  count_weights(checkpoint, config ? &*config : nullptr, model);
  return model;
}

uint64_t cache_bytes(const HuggingFaceModel& model, uint64_t context, uint64_t batch, uint64_t element_bits) {
  using Wide = unsigned __int128;
  if (!model.cache) return 0;
  Wide bits = 0;
  for (const CachedLayer& layer : *model.cache) {
    const uint64_t kept = layer.window ? std::min(layer.window, context) : context;
    const uint64_t source = model.source_tokens ? model.source_tokens : context;
    bits += (Wide{layer.per_token} * kept + Wide{layer.per_source_token} * source) * element_bits;
    bits += Wide{layer.history} * model.type->bits + Wide{layer.state} * (layer.float_state ? 32 : model.type->bits);
  }
  return static_cast<uint64_t>(std::min(bits * batch / 8, Wide{1} << 60));
}

}  // namespace tenure::model
