import os
import random
import re
import shlex
import struct
import subprocess
from dataclasses import replace

import gguf
import pytest
from gguf_models import ARCHITECTURES, SHAPES, compare, plan, random_options, random_shape, write_model
from support import BUILD, CACHE, MIB, ROOT, tenure

LLAMA = CACHE / "conda/llama/bin"
TINY = replace(SHAPES["llama3-8b"], layers=2, width=256, heads=2, kv_heads=1, feed_forward=512, vocabulary=320)


@pytest.fixture
def llama3(tmp_path):
    return write_model(tmp_path / "llama3-8b.gguf", SHAPES["llama3-8b"])


def assert_agrees_with_llama(model, layouts):
    for label, ours, theirs in compare(model, layouts):
        # Vulkan adds 32 bytes to a pinned host buffer.
        padding = 32 if label.startswith("host") and "-ngl" in label else 0
        assert (ours["weights"] + padding, ours["kv"]) == (theirs["weights"], theirs["kv"]), label
        assert ours["compute"] == pytest.approx(theirs["compute"], rel=0.01, abs=4096), label


def refusal(*arguments):
    result = tenure("plan", *arguments, timeout=10)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    return result.stderr


@pytest.mark.parametrize("name", SHAPES)
def test_real_shapes_agree_with_llama(tmp_path, name):
    model = write_model(tmp_path / "m.gguf", SHAPES[name])
    options = [[], ["--ctx", 8192, "--flash-attn", "off"], random_options(random.Random(name))]
    assert_agrees_with_llama(model, [plan(model, *each) for each in options])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_random_shapes_agree_with_llama(tmp_path, architecture):
    chance = random.Random(architecture)
    for _ in range(2):
        model = write_model(tmp_path / "m.gguf", random_shape(architecture, chance))
        assert_agrees_with_llama(model, [plan(model, *random_options(chance)) for _ in range(4)])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_offloaded_layers_agree_with_llama(tmp_path, architecture):
    chance = random.Random(architecture)
    shape = random_shape(architecture, chance, small=True)
    model = write_model(tmp_path / "m.gguf", shape)
    layouts = [
        plan(model, *random_options(chance, small=True), "--gpu-layers", layers, *devices)
        for devices in (["--device", "a=1G"], ["--device", "a=1G", "--device", "b=2G"])
        for layers in ("all", chance.randint(0, shape.layers))
    ]
    assert_agrees_with_llama(model, layouts)


def test_generating_on_the_host_can_need_more_than_the_prompt(tmp_path):
    model = write_model(tmp_path / "m.gguf", TINY)
    options = ["--ubatch", 32, "--cache-type", "f32", "--gpu-layers", 1, "--device", "a=1G"]
    assert_agrees_with_llama(model, [plan(model, *options)])


def test_the_defaults_keep_sliding_window_layers_at_full_size(tmp_path):
    answer = plan(write_model(tmp_path / "m.gguf", SHAPES["gemma3-4b"]), "--ctx", "8k")
    (host,) = answer["spaces"]
    assert (host["parts"]["weights"], host["parts"]["kv"]) == (2_183_821_312, 1088 * MIB)
    assert host["required_bytes"] == sum(host["parts"].values())
    assert "--swa-full" in answer["flags"]


def test_every_short_device_is_reported_and_llama_confirms_each_remedy(tmp_path):
    model = write_model(tmp_path / "m.gguf", replace(TINY, layers=12))
    options = ["--ctx", 8192, "--ubatch", 64, "--device", "a=24M", "--device", "b=24M"]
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


def test_another_architecture_gets_its_weights_and_no_guess(tmp_path, llama3):
    model = write_model(tmp_path / "m.gguf", replace(SHAPES["llama3-8b"], architecture="new\x1b[31m"))
    answer = plan(model, "--device", "host=64G")
    assert answer["fits"] is None
    assert answer["spaces"][0]["parts"] == plan(llama3)["spaces"][0]["parts"] | {"kv": None, "compute": None}
    text = tenure("plan", model, "--device", "host=1G").stdout
    assert "at least 3.2 GiB short" in text and "unknown" in text and "\x1b" not in text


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
        ("--capacity 8G", "use --device"),
        ("--format csv", "only to a list of buffers"),
    ],
)
def test_bad_options_are_named(llama3, options, message):
    assert message in refusal(llama3, *options.split())


def test_the_manual_shows_real_output(llama3):
    command, output = re.search(r"```console\n\$ (.*?)\n(.*?)```", (ROOT / "docs/fit.md").read_text(), re.S).groups()
    assert tenure(*shlex.split(command)[1:], cwd=llama3.parent).stdout == output
