"""What people run beside a GGUF model: sequences, a projector, a draft, a prompt cache, other models."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import gguf
import pytest
from gguf_families import Shape
from gguf_models import SHAPES, TINY, assert_agrees_with_llama, compare, plan, refusal, write_model, write_projector
from safetensors_models import write_llama
from support import MIB, PROGRAMS, tenure

GIB = 1 << 30
EXPERTS = replace(TINY, layers=8, experts=8, experts_used=2)
ROOMY = ["--device", "host=64G", "--device", "cuda:0=24G"]


@pytest.fixture
def llama3(tmp_path):
    return write_model(tmp_path / "llama3-8b.gguf", SHAPES["llama3-8b"])


def parts(answer, space=0):
    return answer["spaces"][space]["parts"]


def test_a_servers_command_line_can_be_pasted(llama3):
    line = f"/opt/llama-server -m {llama3} --port 8080 -c 4096 -ngl 20 -fa -ctk q8_0 --jinja -t 8 --temp 0.7 -ub 4096"
    own = "--ctx 4096 --gpu-layers 20 --cache-type q8_0,f16 --ubatch 2048 --swa-full off --parallel 4 --kv-unified on"
    expected = plan(llama3, *own.split(), "--cache-ram", "8G", *ROOMY)
    for words in ([*ROOMY, *line.split()], [*ROOMY, "--", *line.split()], [*line.split(), "-dev", "CUDA0", *ROOMY]):
        assert json.loads(tenure("plan", "--format", "json", *words).stdout)["spaces"] == expected["spaces"]
    assert parts(expected)["prompt_cache"] == 8 * GIB


def test_the_printed_flags_give_the_same_plan(tmp_path):
    model = write_model(tmp_path / "m.gguf", EXPERTS)
    devices = ["--device", "host=9G", "--device", "a=1G", "--device", "b=1G"]
    options = "-c 3000 -np 3 -ub 4096 -fa off -ngl 7 -ts 1/2 -ncmoe 2 -nkvo -cram 100"
    answer = plan(model, *options.split(), *devices)
    assert plan(model, *answer["flags"].split(), *devices) == answer
    alone = plan(model, "-dev", "none", *devices)
    assert [space["name"] for space in alone["spaces"]] == ["host"]


def test_layers_for_a_gpu_that_was_not_named_stay_on_the_host(llama3):
    answer = plan(llama3, "-ngl", 99)
    assert parts(answer) == parts(plan(llama3))
    assert any("No GPU was named" in note for note in answer["notes"])


@pytest.mark.parametrize("options", ["-cmoe", "-ncmoe 3", "-ncmoe 3 -ngl 7", "-nkvo", r"-ot blk\.\d\.ffn_up.*=CPU"])
def test_what_is_kept_on_the_host_agrees_with_llama(tmp_path, options):
    model = write_model(tmp_path / "m.gguf", EXPERTS)
    answer = plan(model, "-c", 1024, "-ub", 128, "--device", "vulkan0=1G", *options.split())
    assert parts(answer) != parts(plan(model, "-c", 1024, "-ub", 128, "--device", "vulkan0=1G"))
    assert_agrees_with_llama(model, [answer])


def test_the_fewest_experts_go_to_the_host_and_llama_confirms_it(tmp_path):
    model = write_model(tmp_path / "m.gguf", EXPERTS)
    options = ["-c", 512, "-ub", 64, "--device", "vulkan0=12M", "--gpu-overhead", 0]
    (remedy,) = (each for each in plan(model, *options)["remedies"] if each["kind"] == "cpu-moe")
    _, (_, _, on_gpu) = compare(model, [remedy])
    assert sum(on_gpu.values()) <= 12 * MIB
    assert plan(model, *options, "-ncmoe", remedy["settings"]["n_cpu_moe"] - 1)["fits"] is False


def test_each_remedy_fits_when_it_is_planned_anew(tmp_path):
    model = write_model(tmp_path / "m.gguf", SHAPES["gpt-oss-20b"])
    beside = [
        "--mmproj",
        write_projector(tmp_path / "p.gguf", "gemma3", 2880),
        "-md",
        write_model(tmp_path / "d", TINY),
    ]
    asked = ["-c", 65536, "-np", 4, "-cram", 8192, "-fa", "off", *beside]
    host, gpu = (space["required_bytes"] for space in plan(model, *asked, *ROOMY)["spaces"])
    kinds = set()
    for less_host, less_gpu in ((MIB, 0), (-8 * GIB, 200 * MIB)):
        devices = [f"--device=host={host - less_host}", f"--device=cuda:0={gpu - less_gpu}"]
        for remedy in plan(model, *asked, *devices)["remedies"]:
            again = plan(model, "llama-cli", *remedy["flags"].split(), *beside, *devices)
            assert (again["fits"], again["spaces"]) == (True, remedy["spaces"]), remedy["summary"]
            kinds.add(remedy["kind"])
    assert {"cache-ram", "projector-on-host", "cpu-moe", "parallel", "context", "gpu-layers", "window-cache"} <= kinds


@pytest.mark.parametrize("kind", ["gemma3", "qwen3vl_merger", "qwen2.5vl_merger", "pixtral"])
def test_a_projector_agrees_with_llama(tmp_path, kind):
    model = write_model(tmp_path / "m.gguf", Shape("llama", 2, 2560, 20, 4, 128, 512, 320))
    projector = write_projector(tmp_path / "p.gguf", kind, 2560)
    log = subprocess.run(
        [PROGRAMS / "llama_oracle", model, projector, "on"], capture_output=True, text=True, check=True
    )
    (compute,) = re.findall(r"compute buffer size = *(\S+)", log.stderr)
    weights = sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(projector).tensors)
    answer = plan(model, "--mmproj", projector, *ROOMY)
    assert parts(answer, 1)["projector"] - weights == pytest.approx(float(compute) * MIB, rel=0.1)
    assert "projector" in parts(plan(model, "--mmproj", projector, "--no-mmproj-offload", *ROOMY))
    assert "not a projector" in refusal(model, "--mmproj", model)


def test_a_draft_model_takes_what_it_would_alone(tmp_path, llama3):
    draft = write_model(tmp_path / "draft.gguf", SHAPES["llama3.2-1b"])
    both = plan(llama3, "-c", 4096, "-ctk", "q8_0", "-md", draft, "-ngld", 10, *ROOMY)
    alone = plan(draft, "-c", 4096, "-ngl", 10, "--gpu-overhead", 0, *ROOMY)
    assert [parts(both, space)["draft"] for space in (0, 1)] == [space["required_bytes"] for space in alone["spaces"]]


def test_the_allowance_for_a_gpus_runtime_is_a_part_of_its_own(llama3):
    host, gpu = plan(llama3, *ROOMY)["spaces"]
    assert "overhead" not in host["parts"] and gpu["parts"]["overhead"] == 512 * MIB
    assert gpu["required_bytes"] == sum(gpu["parts"].values())
    assert parts(plan(llama3, *ROOMY, "--gpu-overhead", "1G"), 1)["overhead"] == GIB


def test_models_together_take_their_sum_and_one_runtime(tmp_path, llama3):
    folder = write_llama(tmp_path / "small")
    options = ["--ctx", 4096, "--device", "host=64G"]
    each = [plan(model, *options, "--device=cuda:0=24G")["spaces"][1]["required_bytes"] for model in (llama3, folder)]
    needed = sum(each) - 512 * MIB
    assert plan(llama3, folder, *options, f"--device=cuda:0={needed}", "--gpu-overhead=512M")["fits"] is True
    answer = plan(llama3, folder, *options, f"--device=cuda:0={needed - 1}", "--gpu-overhead=512M")
    assert [one["format"] for one in answer["models"]] == ["gguf", "safetensors"]
    assert answer["spaces"][1]["short_bytes"] == 1
    assert {remedy["file"] for remedy in answer["remedies"]} == {str(llama3), str(folder)}
    assert all(remedy["spaces"][1]["required_bytes"] < needed for remedy in answer["remedies"])
    assert "only models are planned together" in refusal(llama3, tmp_path / "buffers.csv")


def test_a_model_is_planned_in_the_room_that_a_process_has_left(tmp_path):
    model = write_model(tmp_path / "m.gguf", TINY)
    program = "import sys; held = b'x' * (200 << 20); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
        service.stdout.readline()
        room = plan(model, "--beside", service.pid, "--device", "host=1G")["spaces"][0]["capacity_bytes"]
        assert GIB - 260 * MIB < room < GIB - 200 * MIB
        assert plan(model, "--beside", service.pid, "--device", "host=200M")["fits"] is False
    assert f"Process {os.getpid()} holds" in tenure("plan", model, "--beside", os.getpid()).stdout
