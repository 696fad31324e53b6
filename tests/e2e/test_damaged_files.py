"""Any file gets an answer or a refusal within 5 seconds of CPU time, in 1 GiB of address space."""

import json
import random
import struct
import subprocess

import pytest
import sample_files as files
from gguf_families import Shape
from sample_files import FIGURE, FRAME, INCIDENTS, OBJECTS, PLACE, SERIES, STACK, define, field, message, record, rise
from support import MIB, ROOT, TENURE

REPORT_FORMATS = ["text", "json", "html", "pprof", "prometheus"]


def limited(*arguments):
    """CPU time, unlike the clock's, does not depend on what else the machine does."""
    command = ["prlimit", f"--as={1024 * MIB}", "--cpu=5", "--core=0", TENURE, *arguments]
    result = subprocess.run(command, capture_output=True, timeout=120)
    errors = result.stderr.decode()
    assert result.returncode in (0, 1, 2), (result.returncode, errors[:500])
    assert "not enough memory" not in errors
    if result.returncode == 2:
        assert errors.splitlines()[-1].startswith("tenure: ") and not result.stdout
        return errors
    assert result.stdout
    if "json" in arguments:
        json.loads(result.stdout)
    return result.stdout.decode(errors="replace")


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 6])):
        at, length = chance.randrange(len(data) + 1), chance.choice([1, 1, 4, 8, 60])
        if chance.random() < 0.8:
            filler = chance.choice([bytes(length), b"\xff" * length, b"9" * length, chance.randbytes(length)])
            data[at : at + length] = filler
        else:
            data[at:] = chance.choice([b"", data[at + length :], data[at // 2 :]])
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "samples", "command", "formats"),
    [
        ("a.tenure", files.recordings, ["report"], REPORT_FORMATS),
        ("a.gguf", files.gguf_headers, ["plan", "--device", "host=1G", "--device", "cuda:0=1M"], ["text", "json"]),
        ("a.onnx", files.onnx_graphs, ["plan", "--engine", "none"], ["text", "json"]),
        ("a.csv", files.buffer_lists, ["plan", "--time-limit", "5ms"], ["text", "json", "csv", "html"]),
    ],
    ids=["recording", "gguf", "onnx", "csv"],
)
def test_random_damage(tmp_path, name, samples, command, formats):
    chance, path, originals, refusals = random.Random(1), tmp_path / name, list(samples()), []
    for _ in range(60):
        data = damaged(chance.choice(originals), chance)
        path.write_bytes(files.with_checksums(data) if command == ["report"] and chance.random() < 0.8 else data)
        refusals.append(limited(*command, path, "--format", chance.choice(formats)).startswith("tenure: "))
    assert any(refusals) and not all(refusals)


def filling(part, size=15 * MIB):
    return part * (size // len(part))


def deep_stack(text):
    return define(PLACE, text) + define(FRAME, 3, text, 0, 1) + define(STACK, bytes(64))


def rising(series, samples):
    return b"".join(files.sample(1000 * step, [rise(1, 1)] * series) for step in range(samples))


def incidents(*parts):
    return record(INCIDENTS, b"".join(field(1, part) for part in parts))


def chain_of_holders():
    parties = b"".join(field(10, message("retains", "T", "", 1, 1, index)) for index in range(49_000))
    return deep_stack("f") + incidents(message("held-after-close") + parties)


def many_series(*key, count=39_000):
    return b"".join(define(SERIES, key[0], f"{key[1]}{index}", *key[2:]) for index in range(count))


def modules():
    return b"".join(
        define(PLACE, "", str(TENURE), str(index)) + define(FRAME, 0, "", index) + define(STACK, files.varint(index))
        for index in range(3000)
    ) + incidents(*(message("leak", "", "", "", "", 1, 1, 0, index + 1) for index in range(3000)))


# Each with a part of the answer that it must get.
COSTLY_RECORDINGS = {
    "tiny samples": (
        lambda: (
            b"".join(define(SERIES, FIGURE, name, "host") for name in ["resident", *["activity"] * 500])
            + b"".join(define(SERIES, OBJECTS, "T", "host", "", 0, 0, origin) for origin in range(256))
            + filling(files.sample(3000, []))
        ),
        '"steady"',
    ),
    "tiny records": (lambda: filling(record(files.NOTICE)), "is damaged at offset"),
    "too many series": (lambda: filling(record(SERIES), MIB), "is damaged at offset"),
    "many figures": (lambda: many_series(FIGURE, "f", "host", count=20_000) + rising(20_000, 150), '"steady"'),
    "many leaks": (
        lambda: deep_stack("f") + many_series(OBJECTS, "Ort", "host", "", 1, count=20_000) + rising(20_000, 12),
        "20,000 sites grew",
    ),
    "a long stack, often named": (
        lambda: deep_stack("\1" * MIB) + many_series(OBJECTS, "T", "host", "", 1, count=5000) + rising(5000, 12),
        "too many and too long",
    ),
    "a chain of holders": (chain_of_holders, "too many stacks to show"),
    "no sample": (
        lambda: b"".join(define(SERIES, FIGURE, name, "host") for name in ("thread stacks", "surveyed resident")),
        '"too-short"',
    ),
    "too many incidents": (lambda: incidents(*[b""] * 200_000), "is damaged at offset"),
    "its own parent": (lambda: incidents(field(10, message("", "", "", 0, 0, 1))), "is damaged at offset"),
    "many modules": (modules, "is gone or was rebuilt"),
    "a record of 4 GiB": (lambda: b"\xff" * 20, "is damaged at offset"),
    "too large": (lambda: bytes(16 * MIB), "the limit is 16.0 MiB"),
}


@pytest.mark.parametrize("name", COSTLY_RECORDINGS)
def test_a_recording_built_to_be_costly(tmp_path, name):
    make, expected = COSTLY_RECORDINGS[name]
    path = tmp_path / "a.tenure"
    path.write_bytes(files.RECORDING_START + make())
    assert expected in limited("report", path, "--format", "json")
    if "damaged" not in expected:
        limited("report", path, "--format", "html")
    path.unlink()


def test_growth_past_64_bits_does_not_wrap():
    assert "Growing by 8.0 EiB" in limited("report", ROOT / "tests/fuzz/cases/recording/growth-past-64-bits")


def sparse(path, start, size):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(max(size, len(start)))
    return path


def empty_strings(count):
    return struct.pack("<IIQ", 9, 8, count)


COSTLY_MODELS = {
    "countless tensors": (b"GGUF" + struct.pack("<IQQ", 3, 1 << 62, 0), "it claims"),
    "countless strings": (files.gguf_header({"tokens": empty_strings(1 << 40)}, []), "it claims"),
    "a header of empty strings": (files.gguf_header({"tokens": empty_strings(33_000_000)}, []), "not a model"),
    "nested arrays": (files.gguf_header({"a": struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 999}, []), "of arrays"),
    "the most layers": (files.model_header(Shape("qwen3moe", 512, 256, 4, 2, 64, 64, 99, 1 << 26, 512, 8)), "spaces"),
}


@pytest.mark.parametrize("name", COSTLY_MODELS)
def test_a_model_built_to_be_costly(tmp_path, name):
    header, expected = COSTLY_MODELS[name]
    path = sparse(tmp_path / "a.gguf", header, 1 << 30)
    assert expected in limited("plan", path, "--device", "host=20G", "--device", "cuda:0=9G", "--format", "json")


def test_the_parts_of_a_model_share_the_limit_on_a_header(tmp_path):
    for part in range(50):
        header = files.gguf_header({"split.count": 50, "split.no": part, "tokens": empty_strings(10_000_000)}, [])
        sparse(tmp_path / f"a-{part + 1:05}-of-00050.gguf", header, 100 * MIB)
    assert "the parts pass the limit" in limited("plan", tmp_path / "a-00001-of-00050.gguf")


HEADER = b"id,lower,upper,size"
COSTLY_LISTS = {
    "zeros": (lambda: b"", 40 * MIB, "neither CSV text nor a GGUF, ONNX or safetensors model"),
    "an endless cell": (lambda: HEADER + b"\n", 4 * MIB, "line 2: a cell is longer than 1 MiB"),
    "empty cells": (lambda: HEADER + filling(b"\n" + b"," * 999, 33 * MIB), 0, "more than 32,000,000 cells"),
    "a wide header": (
        lambda: HEADER + b",x" * 16_000 + b"".join(b"\n%d,0,1,1" % row for row in range(100_000)),
        0,
        "more than 32,000,000 cells",
    ),
    "all live at once": (
        lambda: HEADER + b"".join(b"\n%d,%d,%d,%d" % (n, n, n + 20_000, n * 7919 % 1009) for n in range(20_000)),
        0,
        "size,offset",
    ),
}


@pytest.mark.parametrize("name", COSTLY_LISTS)
def test_a_list_built_to_be_costly(tmp_path, name):
    make, size, expected = COSTLY_LISTS[name]
    path = sparse(tmp_path / "a.csv", make(), size)
    assert expected in limited("plan", path, "--format", "csv", "--time-limit", "0")
    path.unlink()


def test_running_out_of_memory_is_a_refusal():
    result = subprocess.run(["prlimit", f"--as={100 * MIB}", TENURE, "plan", "/dev/zero"], capture_output=True)
    assert result.returncode == 2 and b"not enough memory" in result.stderr
