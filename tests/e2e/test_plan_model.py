import os
import random
import re
import struct
import subprocess
from dataclasses import replace

import gguf
import pytest
from gguf_models import (
    ARCHITECTURES,
    SHAPES,
    TINY,
    assert_agrees_with_llama,
    assert_examples_hold,
    compare,
    plan,
    random_options,
    random_shape,
    refusal,
    write_model,
)
from sample_files import gguf_header
from support import BUILD, CACHE, MIB, ROOT, tenure

LLAMA = CACHE / "conda/llama/bin"
FAMILIES = "llama qwen3moe phi3 gemma2 gemma4 gpt-oss deepseek2 mamba granitehybrid lfm2 qwen3next qwen35 bert"


@pytest.fixture
def llama3(tmp_path):
    return write_model(tmp_path / "llama3-8b.gguf", SHAPES["llama3-8b"])


@pytest.mark.parametrize("name", SHAPES)
def test_real_shapes_agree_with_llama(tmp_path, name):
    model = write_model(tmp_path / "m.gguf", SHAPES[name])
    options = [[], ["--ctx", 8192, "--flash-attn", "off"], random_options(random.Random(name))]
    assert_agrees_with_llama(model, [plan(model, *each) for each in options])


def test_every_row_of_the_table_is_compared_and_listed():
    rows = re.findall(r'^    \{"([^"]+)"', (ROOT / "src/model/architecture.cpp").read_text(), re.M)
    assert sorted(rows) == ARCHITECTURES
    assert set(rows) <= set(re.findall(r"`([^`\s]+)`", (ROOT / "docs/limits.md").read_text()))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_random_shapes_agree_with_llama(tmp_path, architecture):
    chance = random.Random(architecture)
    model = write_model(tmp_path / "m.gguf", random_shape(architecture, chance))
    layouts = [plan(model, *random_options(chance, sequences=sequences)) for sequences in (1, 4)]
    assert {layout["method"] for layout in layouts} == {"computed"}
    assert_agrees_with_llama(model, layouts)


@pytest.mark.parametrize("architecture", FAMILIES.split())
def test_offloaded_layers_agree_with_llama(tmp_path, architecture):
    chance = random.Random(architecture)
    shape = random_shape(architecture, chance, small=True)
    model = write_model(tmp_path / "m.gguf", shape)
    layouts = [
        plan(model, *random_options(chance, True, sequences), "--gpu-layers", layers, *devices)
        for devices in (["--device", "vulkan0=1G"], ["--device", "vulkan0=1G", "--device", "vulkan1=2G"])
        for layers, sequences in (("all", 1), (chance.randint(0, shape.layers), 4))
    ]
    assert_agrees_with_llama(model, layouts)


def test_generating_on_the_host_can_need_more_than_the_prompt(tmp_path):
    model = write_model(tmp_path / "m.gguf", TINY)
    options = ["--ubatch", 32, "--cache-type", "f32", "--gpu-layers", 1, "--device", "vulkan0=1G"]
    assert_agrees_with_llama(model, [plan(model, *options)])


def test_the_defaults_keep_sliding_window_layers_at_full_size(tmp_path):
    answer = plan(write_model(tmp_path / "m.gguf", SHAPES["gemma3-4b"]), "--ctx", "8k")
    (host,) = answer["spaces"]
    assert (host["parts"]["weights"], host["parts"]["kv"]) == (2_183_821_312, 1088 * MIB)
    assert host["required_bytes"] == sum(host["parts"].values())
    assert "--swa-full" in answer["flags"]


def test_every_short_device_is_reported_and_llama_confirms_each_remedy(tmp_path):
    model = write_model(tmp_path / "m.gguf", replace(TINY, layers=12))
    options = ["--ctx", 8192, "--ubatch", 64, "--device", "a=24M", "--device", "b=24M", "--gpu-overhead", 0]
    answer = plan(model, *options)
    assert [space["short_bytes"] > 0 for space in answer["spaces"]] == [False, True, True]
    assert re.search(r"a is [\d.]+ MiB short, b is [\d.]+ MiB short", tenure("plan", model, *options).stdout)
    assert [remedy["kind"] for remedy in answer["remedies"]] == ["gpu-layers", "context", "cache-type"]
    for label, _, theirs in compare(model, answer["remedies"]):
        assert label.startswith("host") or sum(theirs.values()) <= 24 * MIB


def test_llama_programs_take_the_flags(tmp_path):
    model = write_model(tmp_path / "m.gguf", replace(SHAPES["gemma3-4b"], layers=6))
    answer = plan(model, "--ctx", 8192, "--ubatch", 4096, "--cache-type", "q8_0")
    command = [LLAMA / "llama-fit-params", "-m", model, "--fit-print", "on", *answer["flags"].split()]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    parts = answer["spaces"][0]["parts"]
    assert f"Host {parts['weights'] // MIB} {parts['kv'] // MIB} " in printed


def test_the_verdict_turns_at_the_required_byte(llama3):
    required = plan(llama3)["spaces"][0]["required_bytes"]
    assert plan(llama3, "--device", f"host={required}")["fits"] is True
    assert plan(llama3, "--device", f"host={required - 1}")["spaces"][0]["short_bytes"] == 1


def test_several_changes_are_offered_when_no_single_one_fits(llama3):
    answer = plan(llama3, "--ctx", "128k", "--device", "host=3G", "--device", "cuda:0=3G")
    assert [remedy["kind"] for remedy in answer["remedies"]] == ["combination"]
    assert "No setting" in tenure("plan", llama3, "--device", "host=1G").stdout


def test_devices_are_detected_only_on_request(llama3):
    driver = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "cuda-test-driver"), "TEST_CUDA_DEVICES": "2048,4096"}

    def capacities(*options):
        return {space["name"]: space["capacity_bytes"] for space in plan(llama3, *options, env=driver)["spaces"]}

    assert list(capacities()) == ["host"]
    assert list(capacities("--device", "CUDA1")) == ["host", "cuda:1"]
    found = capacities("--device", "auto")
    assert 1024 * MIB < found["cuda:0"] <= 2048 * MIB < found["cuda:1"] <= 4096 * MIB
    assert "no such device" in tenure("plan", llama3, "--device", "cuda:2", env=driver).stderr


def test_any_part_of_a_split_model_gives_the_whole(tmp_path, llama3):
    write_model(tmp_path / "part.gguf", SHAPES["llama3-8b"], tensors_per_part=100)
    parts = sorted(tmp_path.glob("part-*"))
    assert len(parts) == 3
    for part in parts:
        assert plan(part, "--device", "host=8G") == plan(llama3, "--device", "host=8G")
    assert "must end in -00002-of-00003.gguf" in refusal(parts[1].rename(tmp_path / "renamed.gguf"))
    assert parts[1].name in refusal(parts[0])


def test_parts_made_by_llama_are_read(tmp_path):
    model = write_model(tmp_path / "m.gguf", TINY)
    split = [
        LLAMA / "llama-gguf-split",
        "--split-max-tensors",
        "8",
        "--no-tensor-first-split",
        model,
        tmp_path / "part",
    ]
    subprocess.run(split, check=True, capture_output=True)
    assert plan(min(tmp_path.glob("part-*")), "--device", "host=8G") == plan(model, "--device", "host=8G")


def test_the_header_alone_is_enough(llama3):
    whole = plan(llama3, "--device", "host=8G")
    os.truncate(llama3, MIB)
    partial = plan(llama3.rename(llama3.with_suffix(".download")), "--device", "host=8G")
    assert partial["spaces"] == whole["spaces"]
    assert "tensor data is missing" in partial["notes"][-1]


def test_a_llama_under_another_name_is_planned_by_its_tensors(tmp_path, llama3):
    model = write_model(tmp_path / "m.gguf", replace(SHAPES["llama3-8b"], name="new\x1b[31m"))
    answer = plan(model, "--device", "host=64G", "--engine", "none")
    assert (answer["fits"], answer["method"], answer["accuracy"]["kv"]) == (True, "inferred", "estimate")
    assert answer["spaces"][0]["parts"] == plan(llama3)["spaces"][0]["parts"]
    assert "\x1b" not in tenure("plan", model, "--engine", "none").stdout


def test_layers_of_no_known_family_get_their_weights_and_no_guess(tmp_path):
    shape = random_shape("glm-dsa", random.Random(0))
    model = write_model(tmp_path / "m.gguf", replace(shape, name="new", other_form=False))
    answer = plan(model, "--device", "host=999G", "--engine", "none")
    stored = sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(model).tensors)
    assert (answer["fits"], answer["spaces"][0]["parts"]) == (None, {"weights": stored, "kv": None, "compute": None})
    text = tenure("plan", model, "--device", "host=1M", "--engine", "none").stdout
    assert "at least" in text and "unknown" in text and "indexer" in text


@pytest.mark.parametrize(("number", "block", "size"), [(39, 32, 17), (42, 64, 18), (43, 1, 1)])
def test_newer_element_types_have_their_size(tmp_path, number, block, size):
    header = gguf_header({"general.architecture": "new"}, [("a", [4096, 64])])
    (tmp_path / "m.gguf").write_bytes(header[:-12] + struct.pack("<IQ", number, 0))
    assert plan(tmp_path / "m.gguf")["spaces"][0]["parts"]["weights"] == 4096 * 64 // block * size


def test_every_element_type_has_its_size(tmp_path):
    # The gguf package and ggml disagree on Q8_1, which no file stores.
    for kind in set(gguf.GGML_QUANT_SIZES) - {gguf.GGMLQuantizationType.Q8_1}:
        model = write_model(tmp_path / "m.gguf", replace(TINY, quantisation=kind.name))
        stored = sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(model).tensors)
        assert plan(model)["spaces"][0]["parts"]["weights"] == stored, kind.name


@pytest.mark.parametrize(
    ("after", "skip", "lie", "message"),
    [
        (b"GGUF", 0, struct.pack("<I", 1), "offset 4: GGUF version 1"),
        (b"GGUF", 0, struct.pack(">I", 3), "big-endian"),
        (b"GGUF", 4, struct.pack("<Q", 1 << 60), "offset 8: .* tensors"),
        (b"GGUF", 12, struct.pack("<Q", 1 << 20), "offset 16: 1,048,576 keys; the limit"),
        (b"general.architecture", 4, struct.pack("<Q", 1 << 30), "offset 56: .* limit of 256 MiB"),
        (b"block_count", 4, struct.pack("<I", 1 << 31), "block_count is 2,147,483,648"),
        (b"block_count", 4, struct.pack("<I", 33), "lack blk.32"),
        (b"block_count", 4, struct.pack("<I", 31), "past the 31 layers"),
        (b"head_count", 4, struct.pack("<I", 0), "head_count is 0"),
        (b"head_count_kv", 4, struct.pack("<I", 4), "attn_k.weight is 4096 x 1024, but .* 4096 x 512"),
        (b"token_embd.weight", 4, struct.pack("<Q", 1 << 62), "overflows"),
        (b"token_embd.weight", 12, struct.pack("<Q", 1 << 20), "the tensors before it end at"),
        (b"token_embd.weight", 20, struct.pack("<I", 99), "element type 99"),
    ],
)
def test_a_lying_header_is_refused_with_its_offset(llama3, after, skip, lie, message):
    with llama3.open("r+b") as file:
        file.seek(file.read(MIB).index(after) + len(after) + skip)
        file.write(lie)
    assert re.search(rf"(?=.*llama3-8b.gguf: offset \d+: ).*{message}", refusal(llama3))


def test_what_is_no_model_is_refused(tmp_path):
    (tmp_path / "pointer.gguf").write_text("version 1\noid sha256:0\n")
    (tmp_path / "folder.gguf").mkdir()
    assert "not a GGUF file" in refusal(tmp_path / "pointer.gguf")
    assert "not a regular file" in refusal(tmp_path / "folder.gguf")
    assert "No such file" in refusal(tmp_path / "absent.gguf")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--ctx=-1", "--ctx must be"),
        ("--ctx 99999999999999999999", "--ctx must be"),
        ("--ubatch 0", "--ubatch must be"),
        ("--device gpu=lots", "--device gpu=lots"),
        ("--device =8G", "no name"),
        ("--device cuda0=8G --device CUDA:0=8G", "twice"),
        ("--device 8G", "give its memory"),
        ("--gpu-layers 4", "no GPU"),
        ("--device a=1G --tensor-split 1,nan", "--tensor-split"),
        ("--cache-type q3", "not one of"),
        ("--cache-type q8_0 --flash-attn off", "needs flash attention"),
        ("--parallel 0", "--parallel must be"),
        ("-c 2 -np 4", "too short for 4 sequences"),
        ("-c", "-c needs a value"),
        ("--cache-ram lots", "--cache-ram"),
        ("-ot exps=CUDA0", "only REGEX=CPU"),
        ("-ot (=CPU", "no expression"),
        ("-sm row", "only a split by layers"),
        ("--lora a.gguf", "does not plan"),
        ("-hf some/model", "downloads nothing"),
        ("--no-such-flag", "no option --no-such-flag"),
        ("--shape 8x512", "only to an ONNX model"),
        ("--engine /no/such/folder", "no such file or folder"),
        ("--beside 2147483647", "no running process"),
        ("--capacity 8G", "use --device"),
        ("--format csv", "only to a list of buffers"),
    ],
)
def test_bad_options_are_named(llama3, options, message):
    assert message in refusal(llama3, *options.split())


def test_the_manual_shows_real_output(llama3):
    write_model(llama3.with_name("qwen3-30b-a3b.gguf"), SHAPES["qwen3-30b-a3b"])
    assert_examples_hold(".gguf", llama3.parent)
