"""Writes a small llama model with random weights, which llama.cpp loads and runs. It has no tokenizer."""

from pathlib import Path

import gguf
import numpy


def write_tiny_llama(path: Path, layers: int = 2, width: int = 256, vocabulary: int = 1024, seed: int = 0) -> Path:
    """About 7 MiB by default. `width` is a multiple of 64."""
    hidden, heads = 2 * width, width // 64
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(512)
    writer.add_embedding_length(width)
    writer.add_block_count(layers)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(heads)
    writer.add_head_count_kv(heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(vocabulary)
    writer.add_tokenizer_model("no_vocab")

    block: dict[str, tuple[int, ...]] = {
        **{f"attn_{part}": (width, width) for part in ("q", "k", "v", "output")},
        **{f"{part}_norm": (width,) for part in ("attn", "ffn")},
        **{f"ffn_{part}": (hidden, width) for part in ("gate", "up")},
        "ffn_down": (width, hidden),
    }
    shapes = {"token_embd": (vocabulary, width), "output_norm": (width,), "output": (vocabulary, width)}
    shapes |= {f"blk.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}
    random = numpy.random.default_rng(seed)
    for name, shape in shapes.items():
        values = numpy.ones(shape) if len(shape) == 1 else random.normal(0, 0.05, shape)
        writer.add_tensor(f"{name}.weight", values.astype(numpy.float32))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
