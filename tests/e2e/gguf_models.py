"""Sparse GGUF files with true tensor shapes, and what tenure and llama.cpp each say about them."""

import json
import math
import os
import random
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy
from gguf_families import TRAITS, Shape, Tensors, keys, tensors
from support import PROGRAMS, ROOT, tenure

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
    "gpt-oss-20b": Shape("gpt-oss", 24, 2880, 64, 8, 64, 2880, 201088, 131072, 32, 4, 128),
    "qwen3-next-80b": Shape("qwen3next", 48, 2048, 16, 2, 256, 512, 151936, 262144, 512, 10),
    "qwen3.5-9b": Shape("qwen35", 32, 4096, 16, 4, 256, 12288, 248320, 262144),
    "deepseek-v3": Shape("deepseek2", 61, 7168, 128, 1, 128, 2048, 129280, 163840, 256, 8, other_form=True),
    "mamba-2.8b": Shape("mamba", 64, 2560, 1, 1, 2560, 0, 50280, tied=True, state=16),
    "bert-base": Shape("bert", 12, 768, 12, 12, 64, 3072, 30522, 512, tied=True, quantisation="F16"),
}
TINY = Shape("llama", 2, 256, 2, 1, 128, 512, 320, 8192)
ARCHITECTURES = sorted(TRAITS)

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
    has = Shape(architecture, *[0] * 7).has
    sparse = has("experts") or (has("maybe-experts") and chance.random() < 0.5)
    experts = chance.choice([4, 8] if small else [8, 32, 128]) if sparse else 0
    return Shape(
        architecture,
        layers=64 if architecture == "exaone4" and not small and chance.random() < 0.5 else chance.randint(4, 13),
        width=heads * head_width if has("square") else 256 * chance.randint(1, 4 if small else 24),
        heads=heads,
        kv_heads=heads if has("all-heads") else kv_heads,
        head_width=head_width,
        feed_forward=256 * chance.randint(1, 12 if small else 80),
        vocabulary=32 * chance.randint(10, 500 if small else 8000),
        context=2048 if has("positions") else 32768,
        experts=experts,
        experts_used=chance.randint(1, min(8, experts // 2)) if sparse else 0,
        window=chance.choice([512, 1024, 4096]) if has("window") else 0,
        tied=has("tied") or (not has("untied") and chance.random() < 0.5),
        rope_factors=has("factors") and chance.random() < 0.5,
        quantisation=chance.choice(["Q4_0", "Q5_1", "Q8_0", "Q2_K", "Q4_K", "Q6_K", "IQ3_S", "F16"]),
        state=16 if has("mamba") else chance.choice([64, 128]) if has("delta") else chance.choice([128, 256]),
        rank=chance.choice([256, 512]),
        other_form=chance.random() < 0.5,
    )


def random_options(chance: random.Random, small: bool = False, sequences: int = 1) -> list[object]:
    flash = chance.choice(["on", "off"])
    cache = chance.choice(["f16", "f16", "q8_0", "q4_0", "f32"] if flash == "on" else ["f16", "f32", "q8_0,f16"])
    context = chance.randint(100, 4000 if small else chance.choice([2000, 20000, 140000]))
    batch = chance.choice([1, 16, 64, 200, 512] if small else [1, 7, 32, 128, 300, 512, 1024, 4096])
    window = chance.choice(["on", "off"])
    shared = ["--parallel", sequences, "--kv-unified", chance.choice(["on", "off"])] if sequences > 1 else []
    options = ["--ctx", context, "--ubatch", batch, "--flash-attn", flash, "--cache-type", cache, "--swa-full", window]
    return [*options, *shared]


def add_keys(writer: gguf.GGUFWriter, shape: Shape, more: dict[str, int]) -> None:
    adders = {bool: writer.add_bool, int: writer.add_uint32, float: writer.add_float32, list: writer.add_array}
    for key, value in (keys(shape) | more).items():
        adders[type(value)](f"{writer.arch}.{key}", value)
    for key in ["alpha_n", "alpha_p", "beta", "eps"] if shape.has("xielu") else []:
        writer.add_float32(f"xielu.{key}", 0.5)
    writer.add_tokenizer_model("none")
    writer.add_token_type_count(2)


def element_type(name: str, extents: list[int], quantisation: str) -> gguf.GGMLQuantizationType:
    """As llama-quantize chooses: only matrices are quantised, and only if their rows are whole blocks."""
    plain = ("norm", "gate_inp", "conv1d", "shortconv.conv", "position_embd", "token_types")
    if len(extents) == 1 or ".weight" not in name or any(part in name for part in plain):
        return gguf.GGMLQuantizationType.F32
    kind = gguf.GGMLQuantizationType[quantisation]
    return kind if extents[-1] % gguf.GGML_QUANT_SIZES[kind][0] == 0 else gguf.GGMLQuantizationType.F16


def write_model(
    path: Path, shape: Shape, tensors_per_part: int = 0, with_tokens: bool = False, more: dict[str, int] | None = None
) -> Path:
    """Returns the first file. Tokens and merges give the header the size of a real one."""
    writer = gguf.GGUFWriter(path, shape.name or shape.architecture, split_max_tensors=tensors_per_part)
    add_keys(writer, shape, more or {})
    if with_tokens:
        tokens = [f"token{index}" for index in range(shape.vocabulary)]
        writer.add_token_list(tokens)
        writer.add_token_merges(tokens)
    return write_sparse(writer, path, tensors(shape), shape.quantisation)


def write_projector(path: Path, kind: str, output: int, layers: int = 3) -> Path:
    """With the widths of the published ones, for a model of width `output`."""
    width, hidden, patch, image = {
        "gemma3": (1152, 4304, 14, 896),
        "qwen3vl_merger": (1152, 4304, 16, 768),
        "qwen2.5vl_merger": (1280, 3420, 14, 560),
        "pixtral": (1024, 4096, 16, 1024),
    }[kind]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_bool("clip.has_vision_encoder", True)
    writer.add_string("clip.projector_type", kind)
    numbers = {"embedding_length": width, "feed_forward_length": hidden, "block_count": layers, "patch_size": patch}
    numbers |= {"projection_dim": output, "attention.head_count": 16, "image_size": image}
    for key, number in (numbers | ({"n_wa_pattern": 8} if kind.startswith("qwen2.5") else {})).items():
        writer.add_uint32(f"clip.vision.{key}", number)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for key in ("mean", "std"):
        writer.add_array(f"clip.vision.image_{key}", [0.5] * 3)

    gated, qwen = kind in ("qwen2.5vl_merger", "pixtral"), kind.startswith("qwen")
    block = {"attn_qkv": [3 * width, width]} if "qwen3" in kind else {f"attn_{x}": [width, width] for x in "qkv"}
    block |= {"attn_out": [width, width], "ffn_up": [hidden, width], "ffn_down": [width, hidden]}
    block |= {"ln1": [width], "ln2": [width]} | ({"ffn_gate": [hidden, width]} if gated else {})
    matrices = {f"v.blk.{layer}.{name}": extents for layer in range(layers) for name, extents in block.items()}
    if kind != "gemma3":
        merged = width * (4 if qwen else 1)
        matrices |= {"mm.0" if qwen else "mm.1": [merged, merged], "mm.2": [output, merged]}
    shapes = {f"{name}.weight": extents for name, extents in matrices.items()}
    shapes |= {f"{name}.bias": extents[:1] for name, extents in matrices.items() if not (gated and ".ln" in name)}
    shapes |= {f"v.patch_embd.weight{suffix}": [width, 3, patch, patch] for suffix in ["", ".1"][: 1 + qwen]}
    if not gated:
        shapes["v.position_embd.weight"] = [(image // patch) ** 2, width]
        shapes["v.patch_embd.bias"] = [width]
    if kind == "gemma3":
        shapes |= {"mm.input_projection.weight": [width, output], "mm.soft_emb_norm.weight": [width]}
    if kind == "pixtral":
        shapes["v.token_embd.img_break"] = [output]
    return write_sparse(writer, path, iter(shapes.items()), "F16")


def write_sparse(writer: gguf.GGUFWriter, path: Path, shapes: Tensors, quantisation: str) -> Path:
    for name, extents in shapes:
        kind = element_type(name, extents, quantisation)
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


def refusal(*arguments: object) -> str:
    result = tenure("plan", *arguments, timeout=30)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    return result.stderr


def assert_examples_hold(model: str, folder: Path) -> None:
    """Those of the manual's page on fitting that name `model`."""
    examples = re.findall(r"```console\n\$ (.*?)\n(.*?)```", (ROOT / "docs/fit.md").read_text(), re.S)
    examples = [(command, output) for command, output in examples if model in command]
    assert examples
    for command, output in examples:
        assert tenure(*shlex.split(command)[1:], cwd=folder).stdout == output


def llama_figures(
    model: Path, layouts: list[Any], dry_run: bool = False, reordered: bool = False
) -> list[list[dict[str, int]]]:
    """For each of tenure's layouts, llama.cpp's parts in each space when given that layout's flags."""
    lines = "".join(layout["flags"] + "\n" for layout in layouts)
    command = [PROGRAMS / "llama_oracle", model]
    variables = os.environ | VULKAN | ({"ORACLE_DRY_RUN": "1"} if dry_run else {})
    if reordered:
        del variables["GGML_VK_DISABLE_GRAPH_OPTIMIZE"]
    result = subprocess.run(command, input=lines, capture_output=True, text=True, env=variables, timeout=600)
    assert result.returncode == 0, result.stderr
    return [
        [dict(zip(("weights", "kv", "compute"), space, strict=True)) for space in json.loads(line)]
        for line in result.stdout.splitlines()
    ]


def compare(model: Path, layouts: list[Any], **how: bool) -> Iterator[tuple[str, dict[str, int], dict[str, int]]]:
    """A label, tenure's parts and llama.cpp's, for every space of every layout."""
    for layout, theirs in zip(layouts, llama_figures(model, layouts, **how), strict=True):
        for space, parts in zip(layout["spaces"], theirs, strict=True):
            yield f"{space['name']} with {layout['flags']}", {name: space["parts"][name] for name in parts}, parts


def assert_agrees_with_llama(model: Path, layouts: list[Any]) -> None:
    for label, ours, theirs in compare(model, layouts):
        on_vulkan = "-ngl" in label
        # Vulkan adds 32 bytes to a pinned host buffer.
        padding = 32 if label.startswith("host") and on_vulkan else 0
        assert (ours["weights"] + padding, ours["kv"]) == (theirs["weights"], theirs["kv"]), (label, ours, theirs)
        allowed = max(4096, theirs["compute"] * (0.05 if on_vulkan else 0.01))
        assert abs(ours["compute"] - theirs["compute"]) <= allowed, (label, ours, theirs)
