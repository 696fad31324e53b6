"""Hugging Face folders whose safetensors files are sparse."""

import json
import math
import struct
from pathlib import Path
from typing import Any

Tensors = dict[str, tuple[str, list[int]]]
BYTES = {"F32": 4, "F16": 2, "BF16": 2, "I64": 8, "I32": 4, "U8": 1, "F8_E4M3": 1}
LLAMA: dict[str, Any] = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 512,
    "num_hidden_layers": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "vocab_size": 32000,
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
}


def stored_bytes(tensors: Tensors) -> int:
    return sum(BYTES[kind] * math.prod(shape) for kind, shape in tensors.values())


def header_of(tensors: Tensors) -> bytes:
    entries: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, (kind, shape) in tensors.items():
        start, end = end, end + BYTES[kind] * math.prod(shape)
        entries[name] = {"dtype": kind, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(entries).encode()
    return struct.pack("<Q", len(text)) + text


def write_folder(folder: Path, config: dict[str, Any], tensors: Tensors, shards: int = 1) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    places = {}
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors" if shards > 1 else "model.safetensors"
        own = dict(list(tensors.items())[shard::shards])
        places |= dict.fromkeys(own, name)
        with (folder / name).open("wb") as file:
            file.truncate(file.write(header_of(own)) + stored_bytes(own))
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}, indent=2))
    return folder


def llama_tensors(config: dict[str, Any], kind: str = "BF16") -> Tensors:
    width, hidden = config["hidden_size"], config.get("intermediate_size", 1024)
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    block = {f"self_attn.{name}_proj": [keys if name in "kv" else width, width] for name in "qkvo"}
    block |= {"mlp.gate_proj": [hidden, width], "mlp.up_proj": [hidden, width], "mlp.down_proj": [width, hidden]}
    shapes = dict.fromkeys(("model.embed_tokens", "lm_head"), [config["vocab_size"], width])
    for layer in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in block.items()}
    return {f"{name}.weight": (kind, shape) for name, shape in shapes.items()}


def write_llama(folder: Path, shards: int = 1, **changes: object) -> Path:
    return write_folder(folder, LLAMA | changes, llama_tensors(LLAMA | changes), shards)
