"""Vulkan's memory, and llama.cpp's on it, on Mesa's software device. No shader runs, since compiling those is slow."""

import os
import re

import dotnet_support
import pytest
from gguf_models import VULKAN, Shape, plan, write_model
from support import CACHE, MIB, PROGRAMS, ROOT, line_of, tenure
from watching import watch

SOURCES = ROOT / "tests" / "gpu"
LAVAPIPE = os.environ | VULKAN | {"GGML_VK_VISIBLE_DEVICES": "0"}
LAYERS = 8


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    shape = Shape("llama", LAYERS, 512, 8, 8, 64, 1024, 2048, quantisation="F16")
    return write_model(tmp_path_factory.mktemp("vulkan") / "tiny.gguf", shape)


def client(folder, scenario, *options):
    return watch(folder, PROGRAMS / "vulkan_client", scenario, options=options, env=LAVAPIPE)


def llama(folder, model, layers=99, tokens=1024, batch=64, scenario="hold", budget=None, **variables):
    options = ("--interval", "50ms", *(("--budget", f"vulkan:0={budget}") if budget else ()))
    command = (PROGRAMS / "offloaded_llama", model, layers, tokens, batch, scenario)
    return watch(folder, *command, options=options, env=LAVAPIPE | variables)


def logged(log, device, part):
    """In bytes, to the hundredth of a MiB that llama.cpp prints."""
    return float(re.search(rf"{device} +{part} buffer size = +([\d.]+) MiB", log)[1]) * MIB


def as_logged(size, times=1):
    return pytest.approx(size * times, abs=0.011 * MIB * times)


def objects_of(watched):
    return {(one["type"], one["space"]): one for one in watched.report["processes"][0]["objects"]}


def sizes_in(rows):
    return {row["role"]: row["bytes"] for row in rows}


def devices_of(watched):
    return {device["space"]: device for device in watched.report["processes"][0]["devices"]}


def test_each_leaking_line_has_its_exact_bytes_once(tmp_path):
    watched = client(tmp_path, "leak")
    source = SOURCES / "vulkan_client.c"
    assert {
        (one["kind"], one["type"], one["space"], one["site"]["line"], one["live_bytes"])
        for one in watched.report["findings"]
    } == {
        ("leak", "vkAllocateMemory", "vulkan:0", line_of(source, "/* linked */"), 40 * (MIB + 100)),
        ("leak", "vkAllocateMemory", "vulkan:0", line_of(source, "/* looked up */"), 40 * 2 * MIB),
        ("out-of-memory", "vkAllocateMemory", "vulkan:0", line_of(source, "/* refused */"), 1 << 50),
    }, watched.stderr
    assert {one["accuracy"] for one in watched.report["findings"]} == {"exact"}
    assert {one["holders"][0]["path"][0]["name"] for one in watched.findings("leak")} == {"kept"}
    device, host = devices_of(watched)["vulkan:0"], watched.report["processes"][0]["parts"]
    assert (device["used_bytes"], device["in_host_memory"]) == (40 * (3 * MIB + 100), True)
    assert device["capacity_bytes"] >= 1024 * MIB
    # The survey of pages may be a moment old.
    assert 90 * MIB <= host["other_spaces"] <= device["used_bytes"]
    assert host["malloc_live"] + host["other_mappings"] < 30 * MIB
    watched.assert_explained()


def test_its_twin_has_no_finding(tmp_path):
    watched = client(tmp_path, "fixed")
    watched.assert_no_leak()
    assert (watched.report["findings"], devices_of(watched)["vulkan:0"]["used_bytes"]) == ([], 0)


def test_a_device_takes_its_memory_with_it(tmp_path):
    watched = client(tmp_path, "abandon", "--interval", "20ms")
    assert (watched.status, objects_of(watched)) == (0, {})


def test_a_budget_is_the_size_of_the_heap(tmp_path):
    watched = client(tmp_path, "budget", "--budget", "vulkan:0=8M")
    assert watched.stdout == f"{8 * MIB} {8 * MIB} 0 -2 0\n"
    (refusal,) = watched.findings("out-of-memory")
    assert "the budget refused (6.0 MiB in use of 8.0 MiB)" in refusal["detail"]
    assert "vulkan:0 to vulkan:63" in tenure("run", "--budget", "vulkan:x=1G", "--", "true").stderr


@pytest.mark.parametrize(("layers", "scenario"), [(99, "hold"), (4, "map")])
def test_buffers_count_where_the_log_and_the_plan_put_them(tmp_path, model, layers, scenario):
    watched = llama(tmp_path, model, layers, scenario=scenario)
    log, objects = watched.stderr, objects_of(watched)
    sizes = sizes_in(watched.report["processes"][0]["models"])
    for part, name in {"weights": "model", "cache": "KV", "compute": "compute"}.items():
        assert sizes[f"{part} on vulkan:0"] == as_logged(logged(log, "Vulkan0", name))
    assert sizes["compute on pinned"] == as_logged(logged(log, "Vulkan_Host", "compute"))
    assert objects["llama_model", "vulkan:0"]["live_bytes"] == sizes["weights on vulkan:0"]
    assert (
        objects["llama_context", "vulkan:0"]["live_bytes"] == sizes["cache on vulkan:0"] + sizes["compute on vulkan:0"]
    )
    assert sum(one["live_count"] for one in objects.values() if one["type"].startswith("llama_")) == 2
    # The driver has those buffers, and a few small ones of the backend's own.
    parts = devices_of(watched)["vulkan:0"]["parts"]
    assert parts["engine_objects"] == sum(size for role, size in sizes.items() if role.endswith("vulkan:0"))
    assert parts["engine_objects"] <= objects["vkAllocateMemory", "vulkan:0"]["live_bytes"]
    if scenario == "map":
        assert objects["llama_model", "host"]["live_bytes"] == as_logged(logged(log, "CPU_Mapped", "model"))
        assert sizes["cache on the host"] == as_logged(logged(log, "CPU", "KV"))
        return
    planned = plan(model, "--ctx", 1024, "--ubatch", 64, "--flash-attn", "off", "--device", "vulkan:0=1G")
    (device,) = (space for space in planned["spaces"] if space["name"] == "vulkan:0")
    for ours, theirs in {"weights": "weights", "cache": "kv", "compute": "compute"}.items():
        assert device["parts"][theirs] == pytest.approx(sizes[f"{ours} on vulkan:0"], rel=0.03)


def test_an_unload_leaves_nothing_of_a_model_in_several_pieces(tmp_path, model):
    watched = llama(tmp_path, model, scenario="unload", GGML_VK_SUBALLOCATION_BLOCK_SIZE=str(4 * MIB))
    assert watched.status == 0
    assert {kind for kind, _ in objects_of(watched)} <= {"vkAllocateMemory"}
    assert devices_of(watched)["vulkan:0"]["used_bytes"] < 4 * MIB


def test_another_engines_buffers_count_by_themselves(tmp_path, model):
    watched = llama(tmp_path, model, scenario="alone")
    buffers = objects_of(watched)["ggml_backend_buffer", "vulkan:0"]
    assert (buffers["live_count"], buffers["live_bytes"]) == (1, 3 * MIB)
    (refusal,) = watched.report["findings"]
    assert (refusal["type"], refusal["space"], refusal["live_bytes"]) == ("ggml_backend_buffer", "vulkan:0", 1 << 40)


@pytest.mark.parametrize(
    ("asked", "part", "setting", "flag"),
    [
        ({"budget": "32M", "tokens": 256}, "weights", "layers", "-ngl"),
        ({"budget": "96M", "tokens": 8192}, "cache", "tokens", "-c"),
        ({"budget": "96M", "tokens": 2048, "batch": 1024}, "compute", "batch", "-ub"),
    ],
)
def test_what_does_not_fit_gives_its_size_and_a_setting_that_does(tmp_path, model, asked, part, setting, flag):
    pieces = {"GGML_VK_SUBALLOCATION_BLOCK_SIZE": str(8 * MIB)} if part == "weights" else {}
    unlimited = llama(tmp_path / "free", model, **(asked | {"budget": None}), **pieces)
    needed = sizes_in(unlimited.report["processes"][0]["models"])
    watched = llama(tmp_path / "refused", model, **asked, **pieces)
    (refusal,) = watched.report["findings"]
    call = "model" if part == "weights" else "context"
    assert (refusal["kind"], refusal["type"], refusal["space"]) == ("out-of-memory", f"llama_{call}", "vulkan:0")
    assert refusal["site"]["line"] == line_of(SOURCES / "offloaded_llama.c", f"/* {call} */")
    sizes = sizes_in(refusal["related"])
    assert sizes[f"tried for {part} on vulkan:0"] == needed[f"{part} on vulkan:0"]
    if part != "weights":
        assert sizes["held by 1"] == needed["weights on vulkan:0"]
    smaller = int(re.search(rf"\({flag} (\d+)\)", refusal["detail"])[1])
    retried = llama(tmp_path / "smaller", model, **(asked | {setting: smaller}), **pieces)
    assert (retried.status, retried.report["findings"]) == (0, []), retried.stderr
    assert devices_of(retried)["vulkan:0"]["used_bytes"] > int(asked["budget"][:-1]) * MIB / 2


def test_a_second_copy_that_does_not_fit_names_the_first(tmp_path, model):
    (refusal,) = llama(tmp_path, model, scenario="twice", budget="64M").findings("out-of-memory")
    (holder,) = (one for one in refusal["related"] if one["type"] == "llama_model")
    assert holder["site"]["line"] == line_of(SOURCES / "offloaded_llama.c", "/* model */")


def test_a_cache_that_the_device_itself_refuses(tmp_path):
    shape = Shape("llama", 1, 512, 8, 8, 64, 512, 256, quantisation="F16")
    watched = llama(tmp_path / "run", write_model(tmp_path / "one.gguf", shape), tokens=1 << 22)
    (refusal,) = watched.report["findings"]
    assert (watched.status, refusal["space"], refusal["live_bytes"]) == (4, "vulkan:0", (1 << 22) * 512 * 2 * 2)
    assert "(-c " in refusal["detail"]


def from_csharp(folder, model, scenario):
    program = dotnet_support.build(SOURCES / "dotnet" / "Offloaded.csproj")
    variables = LAVAPIPE | {"LD_LIBRARY_PATH": str(CACHE / "conda" / "llama" / "lib")}
    return watch(folder, *dotnet_support.command(program, model, scenario), env=variables)


def test_csharp_forgets_contexts_on_the_device(tmp_path, model):
    watched = from_csharp(tmp_path, model, "forget")
    (leak,) = watched.report["findings"]
    count = int(watched.stdout)
    assert (leak["kind"], leak["type"], leak["space"], leak["live_count"]) == (
        "leak",
        "llama_context",
        "vulkan:0",
        count,
    )
    each = sum(logged(watched.stderr, "Vulkan0", part) for part in ("KV", "compute"))
    assert leak["live_bytes"] == as_logged(each, count)
    pinned = sum(logged(watched.stderr, "Vulkan_Host", part) for part in ("output", "compute"))
    assert sizes_in(leak["related"])["and on pinned"] == as_logged(pinned, count)
    caller = leak["stack"][leak["stack"].index(leak["site"]) + 1]
    assert caller["line"] == line_of(SOURCES / "dotnet" / "Program.cs", "// context")


def test_csharp_that_disposes_them_has_no_leak(tmp_path, model):
    from_csharp(tmp_path, model, "fixed").assert_no_leak()


def test_a_disposed_model_shows_on_its_device_with_its_holder(tmp_path, model):
    watched = from_csharp(tmp_path, model, "held")
    (held,) = watched.findings("held-after-close")
    assert (held["type"], held["space"], held["live_count"]) == ("llama_model", "vulkan:0", 1)
    assert held["live_bytes"] == pytest.approx(model.stat().st_size - 2048 * 512 * 2, rel=0.01)
    assert any(step["name"].endswith("Chats") for step in held["holders"][0]["path"])
