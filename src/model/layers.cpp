#include "model/layers.hpp"

namespace tenure::model {
namespace {

constexpr uint64_t kMaxKernel = 64;
constexpr uint64_t kMaxInner = uint64_t{1} << 20;
constexpr size_t kRopeGapPeriod = 4;

class LayerReader {
 public:
  LayerReader(TensorReader& reader, const Transformer& shape, std::vector<Layer>& layers, size_t index)
      : reader_(reader), shape_(shape), width_(shape.width), layers_(layers), index_(index) {}

  void read() {
    Layer& layer = layers_[index_];
    reader_.enter(index_);
    if (reader_.has_matrix("shortconv.conv")) {
      layer.recurrence = short_convolution();
    } else if (reader_.has_matrix("ssm_conv1d")) {
      layer.recurrence = state_space();
    }
    const bool feeds = reader_.has_matrix("ffn_down") || reader_.has_matrix("ffn_gate_inp");
    // Only a hybrid has layers that are a feed-forward and no more.
    const bool hybrid = reader_.value("ssm.inner_size") != nullptr;
    if (reader_.has_matrix("attn_output") || !(layer.recurrence || (hybrid && feeds))) layer.attention = attention();
    if (reader_.has_matrix("ffn_gate_inp")) layer.experts = experts();
    if (reader_.has_matrix("ffn_down") || (!layer.experts && !hybrid)) layer.feed_forward = feed_forward("", width_);
    read_norms(layer);
    if (shape_.own_embeddings) {
      layer.own_gate = reader_.linear("inp_gate", width_, shape_.own_norm.matrix.columns);
      layer.own_projection = reader_.linear("proj", layer.own_gate.matrix.rows, width_);
      layer.own_norm = reader_.norm("post_norm", width_);
    }
    layer.scale = reader_.weight("layer_output_scale.weight");
  }

 private:
  void read_norms(Layer& layer) {
    layer.norm = reader_.norm("attn_norm", width_);
    layer.second_norm = reader_.norm("attn_norm_2", width_);
    layer.post_norm = reader_.norm("post_attention_norm", width_);
    layer.feed_forward_norm =
        reader_.has("ffn_norm") ? Linear{reader_.required("ffn_norm", width_, 1)} : reader_.norm("ffn_norm", width_);
    layer.feed_forward_post_norm = reader_.norm("post_ffw_norm", width_);
    layer.sum_norm = reader_.norm("attn_output_norm", width_);
    layer.last_norm = reader_.norm("layer_output_norm", width_);
    // Some files give the feed-forward's norm the name of another that lies between the same two steps.
    if (layer.feed_forward_norm) return;
    if (layer.post_norm && !layer.feed_forward_post_norm) std::swap(layer.feed_forward_norm, layer.post_norm);
    if (layer.sum_norm && !layer.last_norm) std::swap(layer.feed_forward_norm, layer.sum_norm);
  }

  bool is_windowed() const {
    if (shape_.window == 0) return false;
    constexpr std::string_view kKey = "attention.sliding_window_pattern";
    const GgufValue* pattern = reader_.value(kKey);
    if (pattern && !pattern->items.empty()) return reader_.layer_number(kKey, 0, UINT32_MAX) != 0;
    const uint64_t period = reader_.number(kKey, 0, UINT32_MAX, shape_.architecture.window_period);
    return period == 0 || (index_ + 1) % period != 0;
  }

  bool is_rotary(bool windowed) const {
    const GgufValue* tuned = reader_.value("rope.scaling.finetuned");
    const bool turned_off = shape_.architecture.name.starts_with("granite") && tuned && tuned->number == 0;
    const bool gaps = shape_.has(kRopeGaps) && (shape_.window > 0 || !shape_.has(kChunked));
    return !shape_.has(kNoRope) && !turned_off && !(gaps && (index_ + 1) % kRopeGapPeriod == 0) &&
           !(shape_.has(kRopeOnWindows) && shape_.window > 0 && !windowed);
  }

  uint64_t head_width(const std::string& key, const Attention& attention, std::optional<uint64_t> usual) const {
    const bool own = attention.windowed && reader_.value(key + "_swa");
    return reader_.number(own ? key + "_swa" : key, 1, kMaxHeadWidth, usual);
  }

  // The last layers may read the cache of the last layer of their own kind that has one.
  std::optional<size_t> lender(bool windowed) const {
    const uint64_t owners = layers_.size() - reader_.number("attention.shared_kv_layers", 0, layers_.size() - 1, 0);
    if (index_ < owners) return std::nullopt;
    for (size_t other = owners; other-- > 0;) {
      if (layers_[other].attention && layers_[other].attention->windowed == windowed) return other;
    }
    return std::nullopt;
  }

  Attention attention() {
    Attention read{.heads = reader_.layer_number("attention.head_count", 1, kMaxHeads), .windowed = is_windowed()};
    read.kv_heads = reader_.layer_number("attention.head_count_kv", 1, read.heads, read.heads);
    const uint64_t share = width_ / read.heads;
    const auto usual = share >= 1 && share <= kMaxHeadWidth ? std::optional(share) : std::nullopt;
    read.key_width = head_width("attention.key_length", read, usual);
    read.value_width = head_width("attention.value_length", read, read.key_width);
    read.rotary = is_rotary(read.windowed);
    read.borrows_cache = lender(read.windowed);
    if (reader_.has_matrix("attn_kv_a_mqa")) {
      read_latent(read);
      return read;
    }
    const uint64_t queries = read.heads * read.key_width;
    if (reader_.has_matrix("attn_qkv")) {
      read.fused = reader_.linear("attn_qkv", width_, queries + read.key_row() + read.value_row());
    } else {
      read.gated = reader_.weight("attn_q.weight").rows == 2 * queries && reader_.value("ssm.inner_size");
      read.query = reader_.linear("attn_q", width_, read.gated ? 2 * queries : queries);
      if (!read.borrows_cache) read.key = reader_.linear("attn_k", width_, read.key_row());
      // Gemma 4 may take its values from the keys' matrix.
      if (!read.borrows_cache && (reader_.has_matrix("attn_v") || !shape_.has(kNormsValues))) {
        read.value = reader_.linear("attn_v", width_, read.value_row());
      }
    }
    read.query_norm = reader_.norm("attn_q_norm");
    read.key_norm = reader_.norm("attn_k_norm");
    read.sinks = reader_.weight("attn_sinks.weight");
    read.output = reader_.linear("attn_output", read.heads * read.value_width, width_);
    return read;
  }

  void read_latent(Attention& attention) {
    Latent latent{.rank = reader_.number("attention.kv_lora_rank", 1, kMaxHeadWidth)};
    const uint64_t key_width = reader_.number("attention.key_length_mla", 2, kMaxHeadWidth, attention.key_width);
    const uint64_t value_width = reader_.number("attention.value_length_mla", 1, kMaxHeadWidth, attention.value_width);
    latent.rope_width = reader_.number("rope.dimension_count", 1, key_width - 1);
    latent.plain_width = key_width - latent.rope_width;
    latent.query_down = reader_.optional_linear("attn_q_a", width_);
    latent.query_norm = reader_.norm("attn_q_a_norm");
    attention.query = latent.query_down
                          ? reader_.linear("attn_q_b", latent.query_down.matrix.rows, attention.heads * key_width)
                          : reader_.linear("attn_q", width_, attention.heads * key_width);
    latent.down = reader_.linear("attn_kv_a_mqa", width_, latent.rank + latent.rope_width);
    latent.norm = reader_.norm("attn_kv_a_norm", latent.rank);
    if (reader_.value("attention.key_length_mla")) {
      latent.key_up = reader_.linear("attn_k_b", latent.plain_width, latent.rank, attention.heads);
      latent.value_up = reader_.linear("attn_v_b", latent.rank, value_width, attention.heads);
    } else {
      latent.up = reader_.linear("attn_kv_b", latent.rank, attention.heads * (latent.plain_width + value_width));
    }
    attention.output = reader_.linear("attn_output", attention.heads * value_width, width_);
    attention.latent = latent;
  }

  Recurrence short_convolution() {
    const uint64_t kernel = reader_.number("shortconv.l_cache", 2, kMaxKernel);
    return {.kind = Recurrence::Kind::kShortConvolution,
            .inner = width_,
            .channels = width_,
            .history = (kernel - 1) * width_,
            .in = reader_.linear("shortconv.in_proj", width_, 3 * width_),
            .convolution = reader_.linear("shortconv.conv", kernel, width_),
            .out = reader_.linear("shortconv.out_proj", width_, width_)};
  }

  Recurrence state_space() {
    const uint64_t kernel = reader_.number("ssm.conv_kernel", 2, kMaxKernel);
    const uint64_t state = reader_.number("ssm.state_size", 1, kMaxHeadWidth);
    const bool first_kind = reader_.has_matrix("ssm_x");
    const uint64_t groups = first_kind ? 0 : reader_.number("ssm.group_count", 1, kMaxHeads);
    Recurrence read{.inner = reader_.number("ssm.inner_size", 1, kMaxInner)};
    read.heads = reader_.number("ssm.time_step_rank", 1, read.inner);
    read.channels = read.inner + 2 * groups * state;
    read.history = (kernel - 1) * read.channels;
    read.state = state * read.inner;
    read.convolution = reader_.linear("ssm_conv1d", kernel, read.channels);
    read.decay = reader_.required("ssm_a", kAnyLength, kAnyLength);
    read.skip = reader_.weight("ssm_d");
    read.step.bias = reader_.required("ssm_dt.bias", kAnyLength, 1);
    read.norm = reader_.norm("ssm_norm");
    read.out = reader_.linear("ssm_out", read.inner, width_);
    if (first_kind) {
      read.in = reader_.linear("ssm_in", width_, 2 * read.inner);
      read.selection = reader_.linear("ssm_x", read.inner, read.heads + 2 * state);
      read.step = reader_.linear("ssm_dt", read.heads, read.inner);
      read.step_norm = reader_.norm("ssm_dt_norm", read.heads);
      read.b_norm = reader_.norm("ssm_b_norm", state);
      read.c_norm = reader_.norm("ssm_c_norm", state);
    } else if (read.skip) {
      read.kind = Recurrence::Kind::kMamba2;
      read.in = reader_.linear("ssm_in", width_, read.inner + read.channels + read.heads);
    } else {
      read_delta_net(read);
    }
    return read;
  }

  void read_delta_net(Recurrence& read) {
    read.kind = Recurrence::Kind::kDeltaNet;
    if (reader_.has_matrix("ssm_in")) {
      read.in = reader_.linear("ssm_in", width_, read.channels + read.inner);
    } else {
      read.in = reader_.linear("attn_qkv", width_, read.channels);
      read.gate = reader_.linear("attn_gate", width_, read.inner);
    }
    if (reader_.has_matrix("ssm_ba")) {
      read.beta = reader_.linear("ssm_ba", width_, 2 * read.heads);
    } else {
      read.beta = reader_.linear("ssm_beta", width_, read.heads);
      read.alpha = reader_.linear("ssm_alpha", width_, read.heads);
    }
  }

  FeedForward feed_forward(const std::string& suffix, uint64_t width, uint64_t stack = 1) {
    FeedForward read{.down = reader_.linear("ffn_down" + suffix, kAnyLength, width, stack)};
    const uint64_t hidden = read.down.matrix.columns;
    read.gate = reader_.optional_linear("ffn_gate" + suffix, width, hidden, stack);
    // One matrix may give both the gate and its input.
    const std::string up = (reader_.has_matrix("ffn_gate_up" + suffix) ? "ffn_gate_up" : "ffn_up") + suffix;
    const bool fused = !read.gate && reader_.weight(up + ".weight").rows == 2 * hidden;
    read.up = reader_.linear(up, width, fused ? 2 * hidden : hidden, stack);
    return read;
  }

  Experts experts() {
    const uint64_t count = reader_.number("expert_count", 1, kMaxExperts);
    reader_.number("expert_used_count", 1, count);
    Experts read{.router = reader_.linear("ffn_gate_inp", width_, count),
                 .choice_bias = reader_.weight("exp_probs_b.bias"),
                 .router_scale = reader_.weight("ffn_gate_inp.scale"),
                 .output_scale = reader_.weight("ffn_down_exps.scale"),
                 .shared_gate = reader_.optional_linear("ffn_gate_inp_shexp", width_, 1),
                 .narrow = reader_.optional_linear("ffn_latent_down", width_),
                 .norm = reader_.norm("pre_ffw_norm_2", width_),
                 .post_norm = reader_.norm("post_ffw_norm_2", width_),
                 .dense_post_norm = reader_.norm("post_ffw_norm_1", width_)};
    if (read.narrow) read.widen = reader_.linear("ffn_latent_up", read.narrow.matrix.rows, width_);
    read.stacked = feed_forward("_exps", read.narrow ? read.narrow.matrix.rows : width_, count);
    if (reader_.has_matrix("ffn_down_shexp")) read.shared = feed_forward("_shexp", width_);
    return read;
  }

  TensorReader& reader_;
  const Transformer& shape_;
  uint64_t width_;
  std::vector<Layer>& layers_;
  size_t index_;
};

}  // namespace

void read_layer(TensorReader& reader, const Transformer& shape, std::vector<Layer>& layers, size_t index) {
  LayerReader(reader, shape, layers, index).read();
}

}  // namespace tenure::model
