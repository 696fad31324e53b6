"""`tenure plan FOLDER`. The benchmark compares it with transformers itself."""

import json
import os
import re
import struct

import pytest
from gguf_models import assert_examples_hold, plan, refusal
from safetensors_models import LLAMA, llama_tensors, stored_bytes, write_folder, write_llama
from support import MIB

WEIGHTS = stored_bytes(llama_tensors(LLAMA))
TOKEN = 4 * 2 * 2 * 64 * 2  # layers, keys and values, heads, a head's width, bfloat16
ANY = {"weight": ("BF16", [8])}


def parts(*arguments):
    return plan(*arguments, "--device", "host=64G")["spaces"][0]["parts"]


def test_weights_and_cache_follow_the_type_the_context_and_the_batch(tmp_path):
    folder = write_llama(tmp_path)
    assert parts(folder) == {"weights": WEIGHTS, "kv": 2048 * TOKEN, "compute": 0}
    assert parts(folder, "--ctx", 100, "--batch", 3)["kv"] == 300 * TOKEN
    assert parts(folder, "--dtype", "fp32") == {"weights": 2 * WEIGHTS, "kv": 2 * 2048 * TOKEN, "compute": 0}
    assert parts(folder, "--cache-type", "fp8")["kv"] == 1024 * TOKEN
    assert "is not one of" in refusal(folder, "--dtype", "int4")


def test_any_file_of_a_sharded_folder_gives_the_whole(tmp_path):
    folder = write_llama(tmp_path / "m", shards=3)
    assert [parts(path)["weights"] for path in (folder, *folder.iterdir())] == [WEIGHTS] * 6
    (folder / "model.safetensors.index.json").unlink()
    assert parts(folder)["weights"] == WEIGHTS
    (folder / "model-00002-of-00003.safetensors").unlink()
    assert "model-00002-of-00003.safetensors: No such file" in refusal(folder)


def test_a_snapshot_of_links_reads_like_a_folder(tmp_path):
    blobs, snapshot = write_llama(tmp_path / "blobs", shards=2), tmp_path / "snapshot"
    snapshot.mkdir()
    for number, file in enumerate(list(blobs.iterdir())):
        (snapshot / file.name).symlink_to(file.rename(blobs / str(number)))
    assert parts(snapshot)["weights"] == WEIGHTS


def test_what_transformers_does_not_load_is_not_counted(tmp_path):
    config = LLAMA | {"tie_word_embeddings": True, "num_nextn_predict_layers": 1}
    unused = {"model.layers.4.eh_proj.weight": ("BF16", [512, 1024]), "h.0.attn.bias": ("F32", [1, 1, 64, 64])}
    folder = write_folder(tmp_path, config, llama_tensors(config) | unused)
    assert parts(folder)["weights"] == WEIGHTS - 32000 * 512 * 2


def test_quantised_weights_keep_their_types(tmp_path):
    tensors = {"a.qweight": ("I32", [64, 512]), "a.scales": ("F32", [4, 512]), "b": ("F8_E4M3", [100])}
    answer = plan(write_folder(tmp_path, LLAMA | {"quantization_config": {"bits": 4}}, tensors))
    assert answer["weights_by_type"] == {"int32": 131072, "float32": 8192, "float8_e4m3fn": 100}


def test_the_tokens_that_are_left_just_fit(tmp_path):
    folder = write_llama(tmp_path)
    device = ["--device", "cuda:0=1G", "--gpu-overhead", "300M"]
    left = plan(folder, *device)["cache_tokens_left"]
    assert left == (724 * MIB - WEIGHTS) // TOKEN
    assert [plan(folder, *device, "--ctx", tokens)["fits"] for tokens in (left, left + 1)] == [True, False]


def test_each_remedy_fits_when_it_is_planned_anew(tmp_path):
    folder = write_llama(tmp_path)
    devices = ["--device", "a=150M", "--device", "b=250M", "--device", "host=1G"]
    remedies = plan(folder, "--dtype", "float32", "--batch", 32, *devices)["remedies"]
    assert [remedy["kind"] for remedy in remedies] == ["context", "batch", "dtype", "cache-type"]
    for remedy in remedies:
        again = plan(folder, *remedy["flags"].split(), *devices)
        assert (again["fits"], again["spaces"]) == (True, remedy["spaces"])


SEQ2SEQ = {"is_encoder_decoder": True, "num_key_value_heads": None}
DELTA = {"linear_num_value_heads": 4, "linear_num_key_heads": 2, "linear_key_head_dim": 16}
DELTA |= {"linear_value_head_dim": 32, "linear_conv_kernel_dim": 4, "full_attention_interval": 4}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"sliding_window": 100}, 100 * TOKEN),
        ({"sliding_window": 100, "use_sliding_window": False}, 1000 * TOKEN),
        ({"sliding_window": 100, "layer_types": ["sliding_attention"] * 3 + ["full_attention"]}, 325 * TOKEN),
        ({"head_dim": 128}, 2000 * TOKEN),
        ({"multi_query": True}, 500 * TOKEN),
        ({"kv_lora_rank": 512, "qk_rope_head_dim": 64, "qk_nope_head_dim": 128}, 1000 * 4 * 576 * 2),
        (DELTA, 250 * TOKEN + 3 * (192 * 4 * 2 + 128 * 16 * 4)),
        (SEQ2SEQ, 8000 * TOKEN),
        (SEQ2SEQ | {"max_source_positions": 1500}, 10000 * TOKEN),
        ({"architectures": ["BertModel"]}, 0),
        ({"text_config": LLAMA | {"num_hidden_layers": 8}, "hidden_size": 1}, 2000 * TOKEN),
        ({"layer_types": ["something_new"] * 4}, None),
    ],
)
def test_each_family_has_its_cache(tmp_path, changes, expected):
    assert parts(write_folder(tmp_path, LLAMA | changes, ANY), "--ctx", 1000)["kv"] == expected


def test_a_config_as_people_save_it_reads_like_a_clean_one(tmp_path):
    folder = write_llama(tmp_path, time_step_limit=[0.0, float("inf")], note='NaN, "Infinity" and [[[', hidden_size=512)
    config = folder / "config.json"
    text = config.read_text().replace(": 2048", ": 2.048e3").replace("\n", "\r\n")
    config.write_bytes(text.encode("utf-8-sig"))
    assert parts(folder)["kv"] == 2048 * TOKEN
    config.unlink()
    assert plan(folder)["fits"] is None


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (json.dumps(LLAMA)[:60], "offset 60: not JSON, or cut off"),
        ("[1]", "not an object"),
        ("{}", "no model_type"),
        ("[" * 100_000, "offset 64: JSON is nested past"),
        (json.dumps(LLAMA | {"hidden_size": "512"}), "offset 63: hidden_size must be a whole number"),
        (json.dumps(LLAMA | {"num_hidden_layers": 1 << 40}), "num_hidden_layers must be"),
        (json.dumps(LLAMA | {"num_hidden_layers": 5}), "gives 5 layers, but the checkpoint has 4"),
        (json.dumps(LLAMA | {"num_key_value_heads": 4}), "512 numbers, but the checkpoint's make them 256"),
        (json.dumps(LLAMA | {"layer_types": ["full_attention"]}), "does not say what layer 1 is"),
    ],
    ids=range(9),
)
def test_a_bad_config_is_refused_with_its_offset(tmp_path, config, message):
    (write_llama(tmp_path) / "config.json").write_text(config)
    assert message in (said := refusal(tmp_path)) and "config.json: offset" in said


def entry(**changes):
    text = json.dumps({"a": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]} | changes}).encode()
    return struct.pack("<Q", len(text)) + text


@pytest.mark.parametrize(
    ("header", "size", "message"),
    [
        (entry()[:30], 30, "offset 0: .* cut off"),
        (b"\x01", 1, "cut off"),
        (struct.pack("<Q", 1 << 60), 1 << 30, "past the limit"),
        (struct.pack("<Q", 100 * MIB), 1 << 30, "offset 8: 100.0 MiB of JSON; the limit"),
        (b"version 1\noid sha256:0\n", 23, "Git LFS pointer"),
        (entry(dtype="F3"), 999, "offset 9: tensor a: element type 'F3'"),
        (entry(shape=[2, 3]), 999, "do not span the 24 bytes"),
        (entry(shape=[-2, 2]), 999, "not a list of whole numbers"),
        (entry(shape=[1 << 62, 4]), 999, "limit of 1 PiB"),
        (entry(data_offsets=[8, 24]), 999, "starts at 8"),
    ],
    ids=range(10),
)
def test_a_lying_header_is_refused_with_its_offset(tmp_path, header, size, message):
    path = tmp_path / "model.safetensors"
    path.write_bytes(header)
    os.truncate(path, size)
    assert re.search(rf"(?=.*model.safetensors: offset \d+: ).*{message}", refusal(path))


def test_an_index_may_not_lead_out_of_the_folder(tmp_path):
    write_llama(tmp_path / "other")
    index = write_llama(tmp_path / "m", shards=2) / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"lm_head.weight": "../other/model.safetensors"}}))
    assert "no file in the model's folder" in refusal(index.parent)


def test_a_folder_without_safetensors_says_what_it_has(tmp_path):
    (tmp_path / "pytorch_model.bin").touch()
    assert "pickles" in refusal(tmp_path)


def test_the_manual_shows_real_output(tmp_path):
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "vocab_size": 128256}
    sizes["max_position_embeddings"] = 8192
    write_llama(tmp_path / "Llama-3-8B", shards=4, num_attention_heads=32, num_key_value_heads=8, **sizes)
    assert_examples_hold("Llama-3-8B", tmp_path)
