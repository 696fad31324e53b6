"""Sparse GGUF files with true tensor shapes, and what tenure and llama.cpp each say about them."""

import json
import math
import os
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy
from support import PROGRAMS, tenure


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


SHAPES = {
    "llama2-7b": Shape("llama", 32, 4096, 32, 32, 128, 11008, 32000, 4096),
    "llama3-8b": Shape("llama", 32, 4096, 32, 8, 128, 14336, 128256, 8192),
    "llama3.2-1b": Shape("llama", 16, 2048, 32, 8, 64, 8192, 128256, tied=True, rope_factors=True, quantisation="Q8_0"),
    "mixtral-8x7b": Shape("llama", 32, 4096, 32, 8, 128, 14336, 32000, experts=8, experts_used=2),
    "qwen2.5-7b": Shape("qwen2", 28, 3584, 28, 4, 128, 18944, 152064, quantisation="Q4_K"),
    "qwen3-4b": Shape("qwen3", 36, 2560, 32, 8, 128, 9728, 151936, tied=True, quantisation="Q6_K"),
    "qwen3-30b-a3b": Shape("qwen3moe", 48, 2048, 32, 4, 128, 768, 151936, experts=128, experts_used=8),
    "gemma2-9b": Shape("gemma2", 42, 3584, 16, 8, 256, 14336, 256000, window=4096, tied=True, quantisation="IQ4_XS"),
    "gemma3-4b": Shape("gemma3", 34, 2560, 8, 4, 256, 10240, 262144, window=1024, tied=True),
    "phi3-mini": Shape("phi3", 32, 3072, 32, 32, 96, 8192, 32064, window=2047, rope_factors=True, quantisation="F16"),
}
ARCHITECTURES = sorted({shape.architecture for shape in SHAPES.values()})

# Mesa's software device, listed twice, stands behind llama.cpp's real Vulkan backend.
# That backend's reordering of steps is turned off, since other backends do not share it.
VULKAN = {
    "VK_ICD_FILENAMES": "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json",
    "GGML_VK_VISIBLE_DEVICES": "0,0",
    "GGML_VK_DISABLE_GRAPH_OPTIMIZE": "1",
}


def random_shape(architecture: str, chance: random.Random, small: bool = False) -> Shape:
    """Small ones keep each tensor within what the software Vulkan device accepts."""
    kv_heads = chance.choice([1, 2] if small else [1, 2, 4, 8])
    heads = kv_heads * chance.choice([4] if small else [4, 8])
    head_width = chance.choice([64, 128] if small else [64, 128, 256])
    square = architecture in ("qwen2", "phi3")
    sparse = architecture == "qwen3moe" or (architecture == "llama" and chance.random() < 0.5)
    gemma = architecture.startswith("gemma")
    return Shape(
        architecture,
        layers=chance.randint(4, 13),
        width=heads * head_width if square else 256 * chance.randint(1, 4 if small else 24),
        heads=heads,
        kv_heads=kv_heads,
        head_width=head_width,
        feed_forward=256 * chance.randint(1, 12 if small else 80),
        vocabulary=32 * chance.randint(10, 500 if small else 8000),
        experts=chance.choice([4, 8]) if sparse else 0,
        experts_used=chance.randint(1, 4) if sparse else 0,
        window=chance.choice([512, 1024, 4096]) if gemma else 0,
        tied=architecture == "gemma2" or chance.random() < 0.5,
        rope_factors=architecture in ("llama", "phi3") and chance.random() < 0.5,
        quantisation=chance.choice(["Q4_0", "Q5_1", "Q8_0", "Q2_K", "Q4_K", "Q6_K", "IQ3_S", "F16"]),
    )


def random_options(chance: random.Random, small: bool = False) -> list[object]:
    flash = chance.choice(["on", "off"])
    # Vulkan hands a quantised K without flash attention back to the CPU, which tenure does not model.
    mixed = "f16" if small else "q8_0,f16"
    cache = chance.choice(["f16", "f16", "q8_0", "q4_0", "f32"] if flash == "on" else ["f16", "f32", mixed])
    context = chance.randint(100, 4000 if small else chance.choice([2000, 20000, 140000]))
    batch = chance.choice([1, 16, 64, 200, 512] if small else [1, 7, 32, 128, 300, 512, 1024, 4096])
    window = chance.choice(["on", "off"])
    return ["--ctx", context, "--ubatch", batch, "--flash-attn", flash, "--cache-type", cache, "--swa-full", window]


def layer_tensors(shape: Shape) -> Iterator[tuple[str, list[int]]]:
    kind, width, hidden = shape.architecture, shape.width, shape.feed_forward
    query, kv = shape.heads * shape.head_width, shape.kv_heads * shape.head_width
    projections = {"qkv": query + 2 * kv} if kind == "phi3" else {"q": query, "k": kv, "v": kv}
    for name, rows in projections.items():
        yield f"attn_{name}.weight", [rows, width]
        if kind == "qwen2":
            yield f"attn_{name}.bias", [rows]
    yield "attn_output.weight", [width, query]
    for name in ["attn", "ffn", *(["post_attention", "post_ffw"] if kind.startswith("gemma") else [])]:
        yield f"{name}_norm.weight", [width]
    if kind in ("qwen3", "qwen3moe", "gemma3"):
        yield from ((f"attn_{name}_norm.weight", [shape.head_width]) for name in "qk")
    stack, suffix = ([shape.experts], "_exps") if shape.experts else ([], "")
    if shape.experts:
        yield "ffn_gate_inp.weight", [shape.experts, width]
    if kind != "phi3":
        yield f"ffn_gate{suffix}.weight", [*stack, hidden, width]
    yield f"ffn_up{suffix}.weight", [*stack, hidden * (2 if kind == "phi3" else 1), width]
    yield f"ffn_down{suffix}.weight", [*stack, width, hidden]


def tensors(shape: Shape) -> Iterator[tuple[str, list[int]]]:
    yield "token_embd.weight", [shape.vocabulary, shape.width]
    yield "output_norm.weight", [shape.width]
    if not shape.tied:
        yield "output.weight", [shape.vocabulary, shape.width]
    if shape.rope_factors:
        for name in ["factors_long", "factors_short"] if shape.architecture == "phi3" else ["freqs"]:
            yield f"rope_{name}.weight", [shape.head_width // 2]
    for layer in range(shape.layers):
        yield from ((f"blk.{layer}.{name}", extents) for name, extents in layer_tensors(shape))


def add_keys(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_block_count(shape.layers)
    writer.add_context_length(shape.context)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    if shape.heads * shape.head_width != shape.width:
        writer.add_key_length(shape.head_width)
        writer.add_value_length(shape.head_width)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.experts_used)
        writer.add_expert_feed_forward_length(shape.feed_forward)
    if shape.window:
        writer.add_sliding_window(shape.window)


def write_model(path: Path, shape: Shape, tensors_per_part: int = 0, with_tokens: bool = False) -> Path:
    """Returns the first file. Tokens and merges give the header the size of a real one."""
    writer = gguf.GGUFWriter(path, shape.architecture, split_max_tensors=tensors_per_part)
    add_keys(writer, shape)
    if with_tokens:
        tokens = [f"token{index}" for index in range(shape.vocabulary)]
        writer.add_token_list(tokens)
        writer.add_token_merges(tokens)
    for name, extents in tensors(shape):
        kind = gguf.GGMLQuantizationType["F32" if len(extents) == 1 or "gate_inp" in name else shape.quantisation]
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        writer.add_tensor_info(name, extents, numpy.dtype("f4"), math.prod(extents) // block * block_bytes, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    assert writer.fout
    for file, part in zip(writer.fout, writer.tensors, strict=True):
        file.truncate(sum(writer.ggml_pad(size, 32) for size in [file.tell(), *(t.nbytes for t in part.values())]))
    writer.close()
    return writer.format_shard_names(path)[0]


def plan(model: Path, *options: object, **how: Any) -> Any:
    result = tenure("plan", model, "--format", "json", *options, **how)
    assert result.returncode in (0, 1), result.stderr
    answer = json.loads(result.stdout)
    assert (result.returncode == 0) == bool(answer["fits"])
    return answer


def llama_figures(model: Path, layouts: list[Any]) -> list[list[dict[str, int]]]:
    """For each of tenure's layouts, llama.cpp's parts in each space when given that layout's flags."""
    lines = "".join(layout["flags"] + "\n" for layout in layouts)
    command = [PROGRAMS / "llama_oracle", model]
    result = subprocess.run(command, input=lines, capture_output=True, text=True, env=os.environ | VULKAN, timeout=600)
    assert result.returncode == 0, result.stderr
    return [
        [dict(zip(("weights", "kv", "compute"), space, strict=True)) for space in json.loads(line)]
        for line in result.stdout.splitlines()
    ]


def compare(model: Path, layouts: list[Any]) -> Iterator[tuple[str, dict[str, int], dict[str, int]]]:
    """A label, tenure's parts and llama.cpp's, for every space of every layout."""
    for layout, theirs in zip(layouts, llama_figures(model, layouts), strict=True):
        for space, parts in zip(layout["spaces"], theirs, strict=True):
            yield f"{space['name']} with {layout['flags']}", space["parts"], parts
