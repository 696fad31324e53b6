"""The keys and tensors that llama.cpp asks of each architecture. It refuses a file that has one too many or too few."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

BERT = "encoder square tied types first-norm post-sums norm-bias"
GPT = "square fused bias norm-bias ungated"
HYBRID_MOE = "experts shared choice-bias lead"
DELTA = "delta qk-norm post-name"
TRAITS = {
    "llama": "maybe-experts factors",
    "apertus": "untied ungated qk-norm xielu",
    "arcee": "ungated",
    "bloom": f"{GPT} first-norm",
    "chatglm": "square fused qkv-bias fused-gate",
    "command-r": "square tied one-norm",
    "ernie4_5": "",
    "exaone": "factors",
    "falcon": "square fused norm-bias ungated one-norm",
    "gemma": "tied",
    "glm4": "qkv-bias fused-gate sandwich spare",
    "gpt2": f"{GPT} positions",
    "gptneox": f"{GPT} untied",
    "granite": "scaled",
    "hunyuan-dense": "qk-norm",
    "internlm2": "square untied",
    "minicpm": "",
    "mistral3": "",
    "nemotron": "square untied norm-bias ungated",
    "olmo": "square bare",
    "phi2": "square untied bias norm-bias output-bias ungated one-norm",
    "phi3": "square fused fused-gate factors",
    "qwen2": "square qkv-bias",
    "qwen2vl": "square qkv-bias sections",
    "qwen3": "qk-norm",
    "qwen3vl": "qk-norm sections deepstack",
    "seed_oss": "qkv-bias post-name",
    "smollm3": "",
    "stablelm": "square untied norm-bias",
    "starcoder": f"{GPT} positions",
    "starcoder2": "square bias norm-bias ungated",
    "bailingmoe2": f"{HYBRID_MOE} square untied fused qk-norm groups",
    "dbrx": "square untied fused experts",
    "deepseek": "square experts shared lead",
    "dots1": f"{HYBRID_MOE} untied qk-norm all-heads",
    "ernie4_5-moe": HYBRID_MOE,
    "glm4moe": f"{HYBRID_MOE} qkv-bias qk-norm post-name spare",
    "granitemoe": "experts scaled",
    "hunyuan-moe": "experts shared qk-norm",
    "minimax-m2": "untied experts choice-bias whole-norm",
    "olmoe": "square untied experts whole-norm all-heads",
    "phimoe": "square untied experts norm-bias attention-bias output-bias",
    "qwen2moe": "square untied qkv-bias experts shared shared-gate",
    "qwen3moe": "experts qk-norm",
    "qwen3vlmoe": "experts qk-norm sections deepstack",
    "cohere2": "square tied one-norm window",
    "exaone4": "square qk-norm sandwich post-only window",
    "gemma2": "tied sandwich window",
    "gemma3": "qk-norm sandwich window",
    "gemma4": "qk-norm sandwich window maybe-experts",
    "gpt-oss": "untied experts bias post-name window",
    "llama4": "experts shared",
    "olmo2": "square untied whole-norm sandwich post-only window",
    "deepseek2": f"{HYBRID_MOE} latent groups",
    "glm-dsa": f"{HYBRID_MOE} latent spare",
    "mistral4": f"{HYBRID_MOE} latent",
    "falcon-h1": "mamba2",
    "granitehybrid": "mamba2 hybrid maybe-experts shared scaled",
    "jamba": "square mamba hybrid experts",
    "lfm2": "square convolution hybrid qk-norm",
    "lfm2moe": "square convolution hybrid qk-norm experts choice-bias lead",
    "mamba": "mamba pure",
    "mamba2": "mamba2 pure",
    "nemotron_h": "mamba2 single ungated",
    "nemotron_h_moe": "mamba2 single ungated experts shared choice-bias",
    "qwen35": f"{DELTA} sections spare",
    "qwen35moe": f"{DELTA} sections experts shared shared-gate",
    "qwen3next": f"{DELTA} experts shared shared-gate",
    "bert": f"{BERT} bias ungated positions",
    "dream": "encoder square",
    "eurobert": "encoder square tied",
    "gemma-embedding": "encoder tied qk-norm sandwich window",
    "jina-bert-v2": f"{BERT} bias",
    "jina-bert-v3": f"{BERT} fused bias ungated",
    "llada": "encoder square all-heads",
    "modern-bert": "encoder square tied first-norm fused fused-gate all-heads window",
    "nomic-bert": f"{BERT} fused",
    "nomic-bert-moe": f"{BERT} fused bias ungated experts",
}
Tensors = Iterator[tuple[str, list[int]]]


@dataclass(frozen=True)
class Shape:
    architecture: str
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_width: int
    feed_forward: int
    vocabulary: int
    context: int = 32768
    experts: int = 0
    experts_used: int = 0
    window: int = 0
    tied: bool = False
    rope_factors: bool = False
    quantisation: str = "Q4_0"
    state: int = 128  # of a recurrent layer
    rank: int = 512  # of latent attention
    other_form: bool = False  # where files of one architecture come in two forms
    name: str = ""  # in place of the architecture's own

    def has(self, *traits: str) -> bool:
        return not set(traits).isdisjoint(TRAITS.get(self.architecture, "").split())

    @property
    def spare_layers(self) -> int:
        return int(self.has("spare") and self.other_form and self.layers > 1)

    @property
    def inner(self) -> int:
        return 2 * self.width

    @property
    def state_heads(self) -> int:
        return max(1, self.inner // self.state if self.has("delta") else self.inner // 64)

    @property
    def state_groups(self) -> int:
        return 0 if self.has("mamba") else max(1, self.state_heads // 2) if self.has("delta") else 1 + self.other_form

    @property
    def own_width(self) -> int:
        """Of the embedding that each layer of a small Gemma 4 has."""
        return 256 if self.architecture == "gemma4" and self.other_form else 0

    def is_windowed(self, layer: int) -> bool:
        return layer % 3 != 2 and layer != self.layers - 1

    def mixer(self, layer: int) -> str:
        if self.has("single"):
            return ["recurrent", "none", "attention", "none"][layer % 4]
        if self.has("delta"):
            return "attention" if layer % 4 == 3 or layer >= self.layers - self.spare_layers else "recurrent"
        return "recurrent" if self.has("pure") or (self.has("hybrid") and layer % 3 != 1) else "attention"

    def is_sparse(self, layer: int) -> bool:
        if self.architecture in ("jamba", "nomic-bert-moe") or (self.architecture == "llama4" and self.other_form):
            return layer % 2 == 1
        return self.experts > 0 and layer >= self.has("lead")


def expert_keys(shape: Shape) -> dict[str, Any]:
    found: dict[str, Any] = {
        "expert_count": shape.experts,
        "expert_used_count": shape.experts_used,
        "expert_feed_forward_length": shape.feed_forward,
        "interleave_moe_layer_step": 1 + (shape.architecture == "llama4" and shape.other_form),
        "moe_every_n_layers": 2,
        "leading_dense_block_count": int(shape.has("lead")),
        "expert_gating_func": 2,
    }
    if shape.has("shared"):
        found |= {"expert_shared_count": 1, "expert_shared_feed_forward_length": shape.feed_forward}
    if shape.other_form and shape.architecture in ("bailingmoe2", "deepseek2", "dots1", "glm4moe", "nemotron_h_moe"):
        found |= {"expert_weights_norm": True, "expert_weights_scale": 2.5}
    if shape.other_form and shape.has("groups"):
        found |= {"expert_group_count": 2, "expert_group_used_count": 1}
    return found


def recurrent_keys(shape: Shape) -> dict[str, Any]:
    mixers = [shape.mixer(layer) for layer in range(shape.layers)]
    found: dict[str, Any] = {"shortconv.l_cache": 3}
    if not shape.has("convolution"):
        sizes = {"conv_kernel": 4, "inner_size": shape.inner, "state_size": shape.state}
        sizes |= {"time_step_rank": shape.state_heads, "group_count": shape.state_groups}
        found = {f"ssm.{key}": size for key, size in sizes.items()}
    if shape.has("hybrid", "single"):
        found["attention.head_count_kv"] = [shape.kv_heads * (mixer == "attention") for mixer in mixers]
    if shape.has("single"):
        found["feed_forward_length"] = [shape.feed_forward * (mixer == "none") for mixer in mixers]
    if shape.has("pure"):
        heads = shape.state_heads * shape.has("mamba2")
        found |= {"attention.head_count": heads, "attention.head_count_kv": 0, "feed_forward_length": 0}
    return found


def is_expanded(shape: Shape) -> bool:
    """Older files of latent attention cache whole keys and values."""
    return shape.architecture == "deepseek2" and shape.tied


def latent_keys(shape: Shape) -> dict[str, Any]:
    found = {"q_lora_rank": 768, "kv_lora_rank": shape.rank, "indexer.head_count": 4, "indexer.key_length": 128}
    found |= {"indexer.top_k": 64, "key_length": shape.head_width + 64, "value_length": shape.head_width}
    found["head_count_kv"] = shape.heads
    if not is_expanded(shape):
        found |= {"key_length_mla": shape.head_width + 64, "value_length_mla": shape.head_width}
        found |= {"key_length": shape.rank + 64, "value_length": shape.rank, "head_count_kv": 1}
    return {f"attention.{key}": value for key, value in found.items()} | {"rope.dimension_count": 64}


def borrowers(shape: Shape) -> int:
    return max(shape.layers - 3, 0) if shape.own_width else 0


def gemma4_keys(shape: Shape) -> dict[str, Any]:
    windowed = [shape.is_windowed(layer) for layer in range(shape.layers)]
    found: dict[str, Any] = {"sliding_window_pattern": windowed, "shared_kv_layers": borrowers(shape)}
    found["head_count_kv"] = [shape.kv_heads if each else 1 for each in windowed]
    for part in ("key", "value"):
        found |= {f"{part}_length": 2 * shape.head_width, f"{part}_length_swa": shape.head_width}
    own = {"embedding_length_per_layer_input": shape.own_width}
    return {f"attention.{key}": value for key, value in found.items()} | own


def keys(shape: Shape) -> dict[str, Any]:
    """Without the architecture's name before each."""
    found: dict[str, Any] = {
        "block_count": shape.layers,
        "context_length": shape.context,
        "embedding_length": shape.width,
        "feed_forward_length": shape.feed_forward,
        "attention.head_count": shape.heads,
        "attention.head_count_kv": shape.kv_heads,
        "attention.layer_norm_rms_epsilon": 1e-5,
        "attention.layer_norm_epsilon": 1e-5,
        "vocab_size": shape.vocabulary,
        "logit_scale": 0.5,
    }
    if shape.heads * shape.head_width != shape.width:
        found |= {"attention.key_length": shape.head_width, "attention.value_length": shape.head_width}
    optional = [
        ("attention.sliding_window", shape.window, shape.window),
        ("attention.causal", False, shape.has("encoder")),
        ("attention.clamp_kqv", 8.0, shape.architecture == "dbrx"),
        ("use_parallel_residual", shape.other_form, shape.architecture == "gptneox"),
        ("rope.dimension_sections", [8, 8, 8, 0], shape.has("sections")),
        ("rope.scaling.finetuned", False, shape.architecture == "granitehybrid" and shape.other_form),
        ("n_deepstack_layers", 3, shape.has("deepstack")),
        ("nextn_predict_layers", 1, shape.spare_layers),
        *((f"{part}_scale", 0.25, shape.has("scaled")) for part in ("embedding", "residual")),
    ]
    found |= {key: value for key, value, wanted in optional if wanted}
    if shape.experts:
        found |= expert_keys(shape)
    if shape.has("mamba", "mamba2", "delta", "convolution"):
        found |= recurrent_keys(shape)
    if shape.has("latent"):
        found |= latent_keys(shape)
    return found | gemma4_keys(shape) if shape.architecture == "gemma4" else found


def norm(shape: Shape, name: str) -> Tensors:
    if not shape.has("bare"):
        yield f"{name}.weight", [shape.width]
    if shape.has("norm-bias"):
        yield f"{name}.bias", [shape.width]


def linear(name: str, extents: list[int], bias: bool = False) -> Tensors:
    yield f"{name}.weight", extents
    if bias:
        yield f"{name}.bias", extents[:-1]


def latent_attention(shape: Shape) -> Tensors:
    heads, head, rank, width = shape.heads, shape.head_width, shape.rank, shape.width
    matrices = {"attn_kv_a_mqa": [rank + 64, width], "attn_kv_a_norm": [rank], "attn_output": [width, heads * head]}
    if shape.layers in (26, 27) and shape.architecture != "glm-dsa":
        matrices["attn_q"] = [heads * (head + 64), width]
    else:
        matrices |= {"attn_q_a": [768, width], "attn_q_a_norm": [768], "attn_q_b": [heads * (head + 64), 768]}
    if is_expanded(shape):
        matrices["attn_kv_b"] = [heads * 2 * head, rank]
    else:
        matrices |= {"attn_k_b": [heads, rank, head], "attn_v_b": [heads, head, rank]}
    if shape.architecture == "glm-dsa":
        matrices |= {"indexer.proj": [4, width], "indexer.attn_k": [128, width], "indexer.attn_q_b": [512, 768]}
        yield from ((f"indexer.k_norm.{part}", [128]) for part in ("weight", "bias"))
    yield from ((f"{name}.weight", extents) for name, extents in matrices.items())


def attention(shape: Shape, layer: int) -> Tensors:
    wide = shape.architecture == "gemma4" and not shape.is_windowed(layer)
    head = shape.head_width * (1 + wide)
    query, kv = shape.heads * head, (1 if wide else shape.kv_heads) * head
    rows = {"qkv": query + 2 * kv} if shape.has("fused") else {"q": query * (1 + shape.has("delta")), "k": kv, "v": kv}
    if wide and not shape.own_width:
        del rows["v"]
    for name, count in rows.items():
        yield from linear(f"attn_{name}", [count, shape.width], shape.has("bias", "qkv-bias", "attention-bias"))
    yield from linear("attn_output", [shape.width, query], shape.has("bias", "attention-bias"))
    if shape.has("qk-norm", "whole-norm"):
        whole = shape.has("whole-norm")
        yield from (("attn_q_norm.weight", [query if whole else head]), ("attn_k_norm.weight", [kv if whole else head]))
    if shape.architecture == "gpt-oss":
        yield "attn_sinks.weight", [shape.heads]


def recurrence(shape: Shape) -> Tensors:
    width, inner, state, heads = shape.width, shape.inner, shape.state, shape.state_heads
    channels = inner + 2 * shape.state_groups * state
    if shape.has("convolution"):
        matrices = {"conv": [width, 3], "in_proj": [3 * width, width], "out_proj": [width, width]}
        yield from ((f"shortconv.{name}.weight", extents) for name, extents in matrices.items())
        return
    yield from linear("ssm_conv1d", [channels, 4], not shape.has("delta"))
    matrices = {"ssm_out": [width, inner]}
    if shape.has("mamba"):
        matrices |= {"ssm_in": [2 * inner, width], "ssm_x": [heads + 2 * state, inner], "ssm_dt": [inner, heads]}
        if shape.has("hybrid"):
            matrices |= {"ssm_dt_norm": [heads], "ssm_b_norm": [state], "ssm_c_norm": [state]}
        yield from (("ssm_dt.bias", [inner]), ("ssm_a", [inner, state]), ("ssm_d", [inner]))
    elif shape.has("mamba2"):
        groups = shape.state_groups
        matrices |= {"ssm_in": [inner + channels + heads, width], "ssm_norm": [groups, inner // groups]}
        yield from (("ssm_dt.bias", [heads]), ("ssm_a", [heads, 1]), ("ssm_d", [heads, 1]))
    else:
        first = shape.architecture == "qwen3next"
        matrices |= {"ssm_ba": [2 * heads, width]} if first else {f"ssm_{x}": [heads, width] for x in ("alpha", "beta")}
        if first and shape.other_form:
            matrices["ssm_in"] = [channels + inner, width]
        else:
            matrices |= {"attn_qkv": [channels, width], "attn_gate": [inner, width]}
        yield from (("ssm_dt.bias", [heads]), ("ssm_a", [heads]), ("ssm_norm.weight", [state]))
    yield from ((f"{name}.weight", extents) for name, extents in matrices.items())


def feed_forward(shape: Shape, suffix: str = "") -> Tensors:
    width, hidden = shape.width, shape.feed_forward
    stack = [shape.experts] if suffix == "_exps" else []
    bias = shape.has("bias") and not (stack and shape.has("encoder"))
    if stack and shape.architecture in ("gemma4", "qwen35moe") and shape.tied:
        yield "ffn_gate_up_exps.weight", [*stack, 2 * hidden, width]
    else:
        if not shape.has("ungated", "fused-gate"):
            yield from linear(f"ffn_gate{suffix}", [*stack, hidden, width], bias and bool(stack))
        yield from linear(f"ffn_up{suffix}", [*stack, hidden * (1 + shape.has("fused-gate")), width], bias)
    yield from linear(f"ffn_down{suffix}", [*stack, width, hidden], bias)


def experts(shape: Shape) -> Tensors:
    yield from linear("ffn_gate_inp", [shape.experts, shape.width], shape.architecture == "gpt-oss")
    yield from feed_forward(shape, "_exps")
    if shape.has("shared"):
        yield from feed_forward(shape, "_shexp")
    if shape.has("shared-gate"):
        yield "ffn_gate_inp_shexp.weight", [shape.width]
    if shape.has("choice-bias"):
        yield "exp_probs_b.bias", [shape.experts]
    if shape.architecture == "gemma4":
        yield from feed_forward(shape)
        yield from (("ffn_gate_inp.scale", [shape.width]), ("ffn_down_exps.scale", [shape.experts]))
        for name in ("pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2"):
            yield from norm(shape, name)


def layer_norms(shape: Shape) -> list[str]:
    if shape.has("post-sums"):
        return ["attn_output_norm", "layer_output_norm"]
    if shape.has("one-norm", "pure", "single") or shape.architecture == "falcon-h1":
        return ["attn_norm"]
    second = "attn_output" if shape.architecture == "dbrx" else "post_attention" if shape.has("post-name") else "ffn"
    before = [] if shape.has("post-only") else ["attn_norm", f"{second}_norm"]
    return before + (["post_attention_norm", "post_ffw_norm"] if shape.has("sandwich") else [])


def layer_tensors(shape: Shape, layer: int) -> Tensors:
    mixer, width = shape.mixer(layer), shape.width
    if mixer == "attention":
        yield from latent_attention(shape) if shape.has("latent") else attention(shape, layer)
    if mixer == "recurrent" or shape.architecture == "falcon-h1":
        yield from recurrence(shape)
    for name in layer_norms(shape):
        yield from norm(shape, name)
    if shape.architecture == "falcon-h1":
        yield "ffn_norm", [width]
    if not shape.has("pure", "single") or mixer == "none":
        yield from experts(shape) if shape.is_sparse(layer) else feed_forward(shape)
    if shape.architecture == "gemma4":
        yield "layer_output_scale.weight", [1]
    if shape.own_width:
        yield from (("inp_gate.weight", [shape.own_width, width]), ("proj.weight", [width, shape.own_width]))
        yield from norm(shape, "post_norm")
    if layer >= shape.layers - shape.spare_layers:
        yield "nextn.eh_proj.weight", [width, 2 * width]
        yield from ((f"nextn.{name}.weight", [width]) for name in ("enorm", "hnorm"))


def tensors(shape: Shape) -> Tensors:
    """Each name, with its extents from the outermost in."""
    yield "token_embd.weight", [shape.vocabulary, shape.width]
    if not shape.has("post-sums"):
        yield from norm(shape, "token_embd_norm" if shape.has("convolution") else "output_norm")
    if not shape.tied:
        yield from linear("output", [shape.vocabulary, shape.width], shape.has("output-bias"))
    if shape.has("first-norm"):
        yield from norm(shape, "token_embd_norm")
    if shape.has("positions"):
        yield "position_embd.weight", [shape.context, shape.width]
    if shape.has("types"):
        yield "token_types.weight", [2, shape.width]
    if shape.architecture == "gemma4":
        yield "rope_freqs.weight", [shape.head_width]
    elif shape.rope_factors:
        for name in ["factors_long", "factors_short"] if shape.architecture == "phi3" else ["freqs"]:
            yield f"rope_{name}.weight", [shape.head_width // 2]
    if shape.own_width:
        yield "per_layer_token_embd.weight", [shape.vocabulary, shape.own_width * shape.layers]
        yield "per_layer_model_proj.weight", [shape.own_width * shape.layers, shape.width]
        yield "per_layer_proj_norm.weight", [shape.own_width]
    for layer in range(shape.layers):
        yield from ((f"blk.{layer}.{name}", extents) for name, extents in layer_tensors(shape, layer))
