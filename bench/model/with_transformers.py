"""with_transformers.py MODELS onnx | allocations FOLDER: what needs PyTorch. It prints JSON."""

import importlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

torch, transformers, hub = map(importlib.import_module, ["torch", "transformers", "huggingface_hub"])
MODELS = Path(sys.argv[1])
PUBLISHED = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("AutoModelForCausalLM", 3, 200),
    "distilbert/distilgpt2": ("AutoModelForCausalLM", 2, 300),
    "google-t5/t5-small": ("AutoModelForSeq2SeqLM", 4, 100),
    "openai/whisper-tiny": ("AutoModelForSpeechSeq2Seq", 1, 100),
    "sentence-transformers/all-MiniLM-L6-v2": ("AutoModel", 1, 16),
}
SMALL = {"vocab_size": 512, "hidden_size": 128, "num_hidden_layers": 6}
ATTENTION = SMALL | {"intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}
EXPERTS = {"moe_intermediate_size": 32, "num_experts_per_tok": 2}
# Families of which no small published model is at hand, with random weights.
MADE: dict[str, dict[str, Any]] = {
    "gemma3_text": ATTENTION | {"sliding_window": 128},
    "mistral": ATTENTION | {"sliding_window": 128},
    "gpt_oss": ATTENTION | {"num_local_experts": 4},
    "deepseek_v3": ATTENTION | EXPERTS | {"num_key_value_heads": 4, "n_routed_experts": 16, "q_lora_rank": 64},
    "qwen3_next": ATTENTION | EXPERTS | {"num_experts": 4, "linear_num_value_heads": 4, "linear_num_key_heads": 2},
    "lfm2": ATTENTION | {"full_attn_idxs": [2, 5]},
    "jamba": ATTENTION | {"attn_layer_period": 3, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "mamba": SMALL,
    "mamba2": SMALL | {"num_heads": 4, "n_groups": 2, "chunk_size": 32},
    "falcon": SMALL | {"num_attention_heads": 4},
}


def fetched(repository: str, *files: str) -> Path:
    folder = MODELS / repository.partition("/")[2]
    for file in files or ("config.json", "model.safetensors"):
        if not (folder / file).exists():
            hub.hf_hub_download(repository, file, local_dir=folder)
    return folder


def exported(name: str, model: Any, inputs: str, example: Any, free: list[int]) -> str:
    class First(torch.nn.Module):  # type: ignore[name-defined, misc]
        def __init__(self) -> None:
            super().__init__()
            self.inner = model()

        def forward(self, given: Any) -> Any:
            if given.is_floating_point():
                return self.inner(given)[0]
            # The exporter cannot follow the way in which transformers makes this mask itself.
            mask = torch.full((given.shape[1], given.shape[1]), -1e9).triu(1)
            return self.inner(given, attention_mask=mask[None, None])[0]

    path = MODELS / f"{name}.onnx"
    if not path.exists():
        sys.path.append(os.environ["ONNX_PACKAGE"])
        torch.onnx.export(First().eval(), example, path, input_names=[inputs], dynamic_axes={inputs: free})
    return str(path)


def onnx_files() -> dict[str, str]:
    def loader(kind: str, repository: str, **options: object) -> Any:
        return lambda: getattr(transformers, kind).from_pretrained(fetched(repository), **options)

    eager = {"attn_implementation": "eager", "use_cache": False}
    gpt = loader("AutoModelForCausalLM", "distilbert/distilgpt2", **eager)
    resnet = loader("AutoModelForImageClassification", "microsoft/resnet-50")
    whisper = loader("AutoModel", "openai/whisper-tiny", **eager)
    piper = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return {
        "distilgpt2": exported("distilgpt2", gpt, "input_ids", torch.ones(2, 8, dtype=torch.long), [0, 1]),
        "resnet": exported("resnet", resnet, "pixels", torch.ones(2, 3, 64, 64), [0, 2, 3]),
        "whisper": exported("whisper", lambda: whisper().encoder, "features", torch.ones(1, 80, 3000), [0]),
        "piper": str(fetched("rhasspy/piper-voices", piper) / piper),
        "kokoro": str(fetched("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx") / "onnx/model.onnx"),
    }


def tensors_in(thing: Any) -> Iterator[Any]:
    if torch.is_tensor(thing):
        yield thing
    elif isinstance(thing, list | tuple | dict):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from tensors_in(item)
    elif "Cache" in type(thing).__name__ or "Layer" in type(thing).__name__:
        yield from tensors_in(vars(thing))


def held(things: Any) -> int:
    storages = [tensor.untyped_storage() for tensor in tensors_in(things)]
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def allocation(name: str, folder: Path, kind: str, batch: int, context: int) -> dict[str, Any]:
    """The cache is measured as generation leaves it: after a prompt and one more token."""
    model = getattr(transformers, kind).from_pretrained(folder, dtype="auto").eval()
    cache = None
    if model.can_generate():
        prompt = torch.ones(batch, context - 1, dtype=torch.long)
        inputs = {"input_ids": prompt}
        if model.config.is_encoder_decoder:
            source = torch.ones(batch, 80, 3000) if "Speech" in kind else torch.ones(batch, context, dtype=torch.long)
            inputs = {model.main_input_name: source, "decoder_input_ids": prompt}
        options = {"max_new_tokens": 2, "min_new_tokens": 2, "do_sample": False, "return_dict_in_generate": True}
        result = transformers.GenerationMixin.generate(model, **inputs, **options)
        cache = result.past_key_values
        if cache is None:
            cache = model(prompt, use_cache=True).cache_params
    weights = held([*model.parameters(), *model.buffers()])
    return {
        "name": name,
        "folder": str(folder),
        "batch": batch,
        "context": context,
        "weights": weights,
        "kv": held(cache),
    }


def allocations(scratch: Path) -> Iterator[dict[str, Any]]:
    for repository, how in PUBLISHED.items():
        yield allocation(repository, fetched(repository), *how)
    for family, figures in MADE.items():
        config = transformers.AutoConfig.for_model(family, **figures)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(scratch / family, max_shard_size="2MB")
        yield allocation(f"a small {family}", scratch / family, "AutoModelForCausalLM", 2, 200)


if __name__ == "__main__":
    with torch.no_grad():
        print(json.dumps(onnx_files() if sys.argv[2] == "onnx" else list(allocations(Path(sys.argv[3])))))
