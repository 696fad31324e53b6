"""An unmodified program on whisper.cpp."""

import re
import struct
import subprocess

import numpy
import pytest
from support import MIB, PROGRAMS, ROOT, line_of
from watching import watch

CLIENT = PROGRAMS / "whisper_client"
SOURCE = ROOT / "tests/whisper/whisper_client.cpp"
WIDTH, WORDS, MELS, AUDIO_LENGTH, TEXT_LENGTH = 64, 51864, 80, 100, 32


def linear(name, inputs=WIDTH, outputs=WIDTH):
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def norm(name):
    return {f"{name}.weight": (WIDTH,), f"{name}.bias": (WIDTH,)}


def attention(name):
    shapes = norm(f"{name}_ln") | {f"{name}.key.weight": (WIDTH, WIDTH)}
    return shapes | linear(f"{name}.query") | linear(f"{name}.value") | linear(f"{name}.out")


def block(name):
    shapes = attention(f"{name}.attn") | norm(f"{name}.mlp_ln")
    return shapes | linear(f"{name}.mlp.0", outputs=4 * WIDTH) | linear(f"{name}.mlp.2", inputs=4 * WIDTH)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """One layer each way, with random weights and no words."""
    shapes = {
        "encoder.positional_embedding": (AUDIO_LENGTH, WIDTH),
        "decoder.positional_embedding": (TEXT_LENGTH, WIDTH),
    }
    for number, channels in ((1, MELS), (2, WIDTH)):
        shapes |= {f"encoder.conv{number}.weight": (WIDTH, channels, 3), f"encoder.conv{number}.bias": (WIDTH, 1)}
    shapes |= {"decoder.token_embedding.weight": (WORDS, WIDTH)} | norm("encoder.ln_post") | norm("decoder.ln")
    shapes |= block("encoder.blocks.0") | block("decoder.blocks.0") | attention("decoder.blocks.0.cross_attn")
    random = numpy.random.default_rng(0)
    data = b"lmgg" + struct.pack("<11i", WORDS, AUDIO_LENGTH, WIDTH, 1, 1, TEXT_LENGTH, WIDTH, 1, 1, MELS, 1)
    data += struct.pack("<2i", MELS, 201) + random.random((MELS, 201), numpy.float32).tobytes() + struct.pack("<i", 0)
    for name, shape in shapes.items():
        half = name.endswith(".weight") and len(shape) > 1
        data += struct.pack(f"<{3 + len(shape)}i", len(shape), len(name), half, *reversed(shape)) + name.encode()
        data += random.normal(0, 0.1, shape).astype(numpy.float16 if half else numpy.float32).tobytes()
    path = tmp_path_factory.mktemp("whisper") / "tiny.bin"
    path.write_bytes(data)
    return path


def facts(stdout):
    return dict(re.findall(r"(?m)^(loaded|logits|transcribed|rounds|late): (.*)", stdout))


def logged_bytes(stdout, what):
    """The sizes that the engine itself gives for its first model and state, less the four graphs that are in malloc."""
    sizes = dict(reversed(re.findall(rf"(?m): +({what}) *= *([\d.]+) MB", stdout)))
    return sum(map(float, sizes.values())) * 1e6 - 4 * int(re.search(r"graph: (\d+)", stdout)[1])


STATE = r"kv \w+ +size|compute buffer \(\w+\)"


def test_a_forgotten_state_is_named_with_its_line_and_bytes(tmp_path, model):
    watched = watch(tmp_path, CLIENT, model, "leak")
    leak = watched.only_leak()
    assert (leak["type"], leak["site"]["line"]) == ("whisper_state", line_of(SOURCE, "// state"))
    assert (leak["live_count"], leak["accuracy"]) == (int(facts(watched.stdout)["rounds"]), "exact")
    assert leak["live_bytes"] / leak["live_count"] == pytest.approx(logged_bytes(watched.stdout, STATE), rel=0.02)
    assert "whisper_free_state" in leak["advice"]


def test_its_clean_twin_is_calm(tmp_path, model):
    watched = watch(tmp_path, CLIENT, model, "fixed")
    watched.assert_no_leak()
    assert facts(watched.stdout)["rounds"] == "24"
    # glibc may keep the pages of the last state, which is true and no accusation.
    assert {finding["kind"] for finding in watched.report["findings"]} <= {"malloc-retention"}


def test_a_contexts_own_state_counts_as_part_of_it(tmp_path, model):
    watched = watch(tmp_path, CLIENT, model, "reload")
    leak = watched.only_leak()
    assert (leak["type"], leak["site"]["line"], leak["live_count"]) == (
        "whisper_context",
        line_of(SOURCE, "// reload"),
        12,
    )
    assert leak["live_bytes"] / 12 == pytest.approx(logged_bytes(watched.stdout, f"CPU total size|{STATE}"), rel=0.02)


def test_the_guard_survives_a_second_free_and_a_late_call(tmp_path, model):
    watched = watch(tmp_path, CLIENT, model, "misuse", options=("--guard",))
    assert (watched.status, facts(watched.stdout)["late"]) == (0, "-1")
    assert {(finding["kind"], finding["site"]["line"]) for finding in watched.report["findings"]} == {
        ("double-release", line_of(SOURCE, "// again")),
        ("release-in-use", line_of(SOURCE, "// run")),
    }


def test_on_the_pool_its_output_is_identical(tmp_path, model):
    bare = facts(subprocess.check_output([CLIENT, model, "once"], text=True))
    assert float.fromhex(bare["logits"]) != 0
    watched = watch(tmp_path, CLIENT, model, "once", options=("--pool", "--guard"))
    assert (watched.status, facts(watched.stdout), watched.report["findings"]) == (0, bare, [])
    peak = watched.report["processes"][0]["scopes"][0]["peak_bytes"]
    assert peak >= 0.98 * logged_bytes(watched.stdout, f"CPU total size|{STATE}") > 6 * MIB


@pytest.mark.parametrize(("budget", "loaded"), [("1M", "0"), ("8M", "1")])
def test_a_budget_refuses_a_model_or_a_state_and_the_program_goes_on(tmp_path, model, budget, loaded):
    watched = watch(tmp_path, CLIENT, model, "once", options=("--budget", budget))
    assert (watched.status, facts(watched.stdout)) == (0, {"loaded": loaded})
    assert {finding["type"] for finding in watched.findings("out-of-memory")} == {"whisper_buffers"}
