"""`tenure plan MODEL.gguf --engine`: the user's own llama.cpp, in a child process."""

import os
from dataclasses import replace

import pytest
from gguf_models import SHAPES, TINY, VULKAN, compare, plan, refusal, write_model
from support import CACHE, MIB

LLAMA = CACHE / "conda/llama"
PATIENT = ["--time-limit", "60s"]


@pytest.mark.parametrize("engine", ["", "lib", "lib/libllama.so", "bin/llama-server"])
def test_the_dry_run_counts_the_compute_buffer_once(tmp_path, engine):
    model = write_model(tmp_path / "m.gguf", SHAPES["gemma3-4b"])
    options = ["-c", 4096, "-np", 2, "-kvu", "-ctk", "q8_0", "-fa", "off", "--swa-full", "off"]
    answer = plan(model, *options, "--engine", LLAMA / engine, *PATIENT)
    assert (answer["method"], answer["accuracy"]["compute"]) == ("dry-run", "exact")
    assert answer["spaces"][0]["parts"] == plan(model, *options)["spaces"][0]["parts"]


def test_the_dry_run_uses_the_engines_gpus(tmp_path):
    model = write_model(tmp_path / "m.gguf", replace(TINY, layers=6, experts=4, experts_used=2))
    options = ["-ngl", 5, "-ncmoe", 3, "--device", "vulkan0=1G", "--device", "vulkan1=1G", "--engine", LLAMA]
    answer = plan(model, *options, *PATIENT, env=os.environ | VULKAN)
    assert answer["method"] == "dry-run"
    assert all(ours == theirs for _, ours, theirs in compare(model, [answer], dry_run=True))


def test_an_installed_engine_is_asked_only_about_what_tenure_does_not_know(tmp_path):
    known = write_model(tmp_path / "known.gguf", TINY)
    other = write_model(tmp_path / "other.gguf", replace(TINY, name="xverse"))
    installed = os.environ | {"PATH": f"{LLAMA / 'bin'}:{os.environ['PATH']}"}
    methods = [plan(model, *PATIENT, env=installed)["method"] for model in (known, other)]
    assert methods == ["computed", "dry-run"]
    assert plan(other, "--engine", "none", env=installed)["method"] == "inferred"


def test_remedies_come_from_dry_runs_too(tmp_path):
    model = write_model(tmp_path / "m.gguf", replace(TINY, name="xverse"))
    remedies = plan(model, "--engine", LLAMA, "--device", "host=24M", *PATIENT)["remedies"]
    assert {"context", "ubatch"} <= {remedy["kind"] for remedy in remedies}
    assert all(ours == theirs and sum(theirs.values()) <= 24 * MIB for _, ours, theirs in compare(model, remedies))


def test_a_gpu_that_the_engine_lacks_is_still_planned(tmp_path):
    shape = SHAPES["llama3-8b"]
    known = write_model(tmp_path / "known.gguf", shape)
    other = write_model(tmp_path / "other.gguf", replace(shape, name="xverse"))
    options = ["--engine", LLAMA, "--device", "cuda:0=24G", *PATIENT]
    computed, spread = plan(known, *options), plan(other, *options)
    assert (computed["method"], spread["method"], spread["accuracy"]["kv"]) == ("computed", "dry-run", "estimate")
    assert spread["spaces"][1]["parts"] == pytest.approx(computed["spaces"][1]["parts"], rel=0.1)


def test_the_engine_has_the_last_word_on_a_header(tmp_path):
    # llama.cpp never reads this key for a llama, and tenure holds it to be false.
    odd = write_model(tmp_path / "odd.gguf", TINY, more={"nextn_predict_layers": 7})
    assert "nextn_predict_layers is 7" in refusal(odd)
    answer = plan(odd, "--engine", LLAMA, *PATIENT)
    assert answer["spaces"][0]["parts"] == plan(write_model(tmp_path / "m.gguf", TINY))["spaces"][0]["parts"]
    wrong = write_model(tmp_path / "wrong.gguf", TINY, more={"block_count": 3})
    assert refusal(wrong, "--engine", LLAMA, *PATIENT) == refusal(wrong)


def test_the_engine_is_given_the_first_part_of_a_split_model(tmp_path):
    write_model(tmp_path / "part.gguf", TINY, tensors_per_part=10)
    assert plan(max(tmp_path.glob("part-*")), "--engine", LLAMA, *PATIENT)["method"] == "dry-run"


def assert_falls_back(model, options, message):
    answer = plan(model, *options)
    assert answer["method"] != "dry-run"
    assert any(message in note for note in answer["notes"]), answer["notes"]
    assert answer["spaces"][0]["parts"] == plan(model, "--engine", "none")["spaces"][0]["parts"]


def test_a_crash_gives_a_message_and_the_computed_answer(tmp_path):
    # llama.cpp asserts that this architecture rotates whole heads.
    model = write_model(tmp_path / "m.gguf", replace(TINY, architecture="qwen2"), more={"rope.dimension_count": 64})
    assert_falls_back(model, ["--engine", LLAMA, *PATIENT], "crashed (Aborted)")


def test_a_late_engine_is_stopped(tmp_path):
    model = write_model(tmp_path / "m.gguf", TINY)
    assert_falls_back(model, ["--engine", LLAMA, "--time-limit", "0"], "gave no answer within")


def test_what_the_engine_cannot_load_is_computed(tmp_path):
    model = write_model(tmp_path / "m.gguf", replace(TINY, name="new"))
    assert_falls_back(model, ["--engine", LLAMA, *PATIENT], "unknown model architecture")
    (tmp_path / "libllama.so").write_text("not a library")
    assert_falls_back(model, ["--engine", tmp_path, *PATIENT], "could not be loaded")
    assert_falls_back(model, ["--engine", LLAMA / "lib/libggml-base.so", *PATIENT], "is not llama.cpp")
    os.truncate(model, 4096)
    assert_falls_back(model, ["--engine", LLAMA, *PATIENT], "not whole")
    assert "there is no libllama there" in refusal(model, "--engine", CACHE / "conda/onnxruntime")
