"""CUDA's hooks: in NVIDIA's own libraries as far as they go without a device, and beyond that on the test driver."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import made_recordings as made
import pytest
from djl_support import TORCH
from support import BUILD, CACHE, MIB, PROGRAMS, ROOT, line_of, report
from watching import watch

SCRIPT = ROOT / "tests" / "gpu" / "cuda_programs.py"
REPORTS = PROGRAMS / "libtorch_reports.so"
TEST_DRIVER = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "cuda-test-driver"), "PYTHONPATH": str(BUILD / "python")}
# Whatever in the driver takes, gives back or measures memory, by its name alone.
ABOUT_MEMORY = re.compile(
    r"cu(Mem(Alloc|Free|HostAlloc|HostRegister|HostUnregister|Create|Release|Map$|Unmap|GetInfo|PoolTrim|PoolDestroy)"
    r"|(Mipmapped)?Array(3D)?(Create|Destroy)|DevicePrimaryCtx(Reset|Release)|CtxDestroy|DeviceTotalMem)"
)


@pytest.fixture(scope="module")
def real():
    """A folder that any user can read, with tenure and NVIDIA's libraries."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runtimes = [*CACHE.glob("cuda-runtimes/lib/*/site-packages/nvidia/*/lib/libcudart.so.*")]
        files = {
            "bin": [BUILD / "bin/tenure", PROGRAMS / "runtime_table"],
            "lib": [BUILD / "lib" / one for one in ("libtenure.so.1", "libtenure-agent.so", "libtenure-agent-new.so")],
            "cuda": [*runtimes, CACHE / "conda/cuda-driver/cuda-compat/libcuda.so.1"],
        }
        for place, sources in files.items():
            (folder / place).mkdir()
            for source in sources:
                shutil.copy(source, folder / place)
        subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)
        yield folder


def on_real_driver(folder, *command):
    # As root, the driver would make device files.
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else ["setpriv"]
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "LD_LIBRARY_PATH": str(folder / "cuda")}
    words = [*nobody, "--no-new-privs", *command]
    result = subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("version", ["11.0", "12", "13"])
def test_each_hook_lands_in_the_real_runtimes_table(real, version):
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", real / "cuda/libcuda.so.1"], text=True)
    command = [
        "bin/runtime_table",
        real / f"cuda/libcudart.so.{version}",
        *filter(ABOUT_MEMORY.match, exported.split()),
    ]
    plain, watched = (
        dict(line.split() for line in on_real_driver(real, *start, *command).splitlines())
        for start in ([], ["bin/tenure", "run", "-o", f"recording-{version}", "--"])
    )
    used = {symbol for symbol, state in plain.items() if state == "bare"}
    assert {"cuMemAlloc_v2", "cuMemFreeAsync_ptsz", "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxRelease"} <= used
    assert watched == plain | dict.fromkeys(used, "hooked")


def test_the_real_driver_has_all_that_the_library_needs(real):
    found = json.dumps(json.loads(on_real_driver(real, "bin/tenure", "doctor", "--format", "json")))
    assert "lacks" not in found
    assert "13.2" in found or "13020" in found, found


def run(folder, *arguments, options=("--interval", "50ms"), **variables):
    # libc10 needs the C++ runtime that its own Python finds.
    python = TORCH / "bin/python" if any(str(one).endswith(".so") for one in arguments) else sys.executable
    watched = watch(folder, python, SCRIPT, *arguments, options=options, env=TEST_DRIVER | variables)
    assert watched.status == 0, watched.stderr
    return watched


def objects_of(watched):
    return {(one["type"], one["space"]): one for one in watched.report["processes"][0]["objects"]}


def device(watched, space):
    return next(one for one in watched.report["processes"][0]["devices"] if one["space"] == space)


def test_the_first_forms_of_reset_and_release_end_a_contexts_memory(tmp_path):
    assert set(objects_of(run(tmp_path, "first_forms"))) == {("cuMemAlloc", "cuda:2"), ("cuArrayCreate", "cuda:2")}


def test_arrays_have_the_bytes_that_the_driver_took(tmp_path):
    watched = run(tmp_path, "arrays")
    objects = objects_of(watched)
    assert {key: (one["live_count"], one["accuracy"]) for key, one in objects.items()} == {
        ("cuArrayCreate", "cuda:0"): (2, "declared"),
        ("cuMipmappedArrayCreate", "cuda:0"): (1, "declared"),
    }
    assert sum(one["live_bytes"] for one in objects.values()) == int(watched.stdout)


def test_mapped_memory_alone_gives_a_capacity(tmp_path):
    found = device(run(tmp_path, "only_mapped", TEST_CUDA_DEVICES="64,128"), "cuda:1")
    assert (found["used_bytes"], found["capacity_bytes"], found["in_host_memory"]) == (4 * MIB, 128 * MIB, False)


@pytest.mark.parametrize(("ending", "idle"), [("kept", 72), ("trimmed", 8), ("default", 0)])
def test_a_stream_ordered_pool_counts_with_what_it_keeps(tmp_path, ending, idle):
    watched = run(tmp_path, "pool", ending)
    found = device(watched, "cuda:0")
    assert (found["used_bytes"], found["parts"]["engine_caches"]) == (int(watched.stdout), idle * MIB)
    caches = [(one["type"], one["live_bytes"]) for one in watched.findings("engine-cache")]
    assert caches == ([("CUmemoryPool", idle * MIB)] if ending == "kept" else [])


def test_watching_does_not_ruin_a_capture(tmp_path):
    assert device(run(tmp_path, "captured"), "cuda:0")["capacity_bytes"] == 256 * MIB


def test_pinned_memory_counts_once(tmp_path):
    watched = run(tmp_path, "pinned", options=())
    (leak,) = watched.report["findings"]
    assert (leak["type"], leak["space"], leak["live_bytes"]) == ("cuMemHostAlloc", "pinned", 80 * MIB)
    registered = objects_of(watched)["cuMemHostRegister", "pinned"]
    assert (registered["live_count"], registered["live_bytes"]) == (1, 16 * MIB)
    pinned, host = device(watched, "pinned"), watched.report["processes"][0]["parts"]
    assert pinned["in_host_memory"] and 86 * MIB <= pinned["used_bytes"] <= 96 * MIB
    assert 70 * MIB <= host["other_spaces"] <= pinned["used_bytes"]
    assert host["other_mappings"] < 16 * MIB
    watched.assert_explained()


def test_a_program_is_told_of_its_budget_and_gets_what_it_was_told(tmp_path):
    watched = run(tmp_path, "sizes", options=("--budget", "cuda:0=256M"), TEST_CUDA_DEVICES="1024,512")
    assert watched.stdout == "246 256 256 0 2\n502 512 512 0 2\n"
    assert "no engine on the pool" not in watched.stderr


def test_a_leak_of_gpu_tensors_has_their_line_and_not_the_caches(tmp_path):
    watched = run(tmp_path, "tensors", REPORTS, "leak", options=())
    leak = watched.only_leak()
    assert (leak["type"], leak["space"], leak["live_count"], leak["live_bytes"]) == (
        "torch.Storage",
        "cuda:1",
        45,
        90 * MIB,
    )
    assert line_of(SCRIPT, "# kept") in [frame.get("line") for frame in leak["stack"]]
    assert objects_of(watched)["cuMemAlloc", "cuda:1"]["live_bytes"] == 100 * MIB
    parts = device(watched, "cuda:1")["parts"]
    assert parts["engine_objects"] + parts["engine_caches"] == device(watched, "cuda:1")["used_bytes"] == 100 * MIB


def test_gpu_tensors_that_are_freed_are_no_leak(tmp_path):
    run(tmp_path, "tensors", REPORTS, "fixed", options=()).assert_no_leak()


@pytest.mark.parametrize(("form", "idle"), [("idle", 98), ("emptied", 18)])
def test_pytorchs_cache_is_apart_from_its_tensors(tmp_path, form, idle):
    watched = run(tmp_path, "tensors", REPORTS, form)
    parts = device(watched, "cuda:1")["parts"]
    assert (parts["engine_objects"], parts["engine_caches"], parts["driver_allocations"]) == (2 * MIB, idle * MIB, 0)
    advice = [one["advice"] for one in watched.findings("engine-cache")]
    assert ["torch.cuda.empty_cache()" in text for text in advice] == ([True] if form == "idle" else [])


def test_a_forked_worker_has_none_of_its_parents_device_memory(tmp_path):
    processes = run(tmp_path, "worker", REPORTS).report["processes"]
    spaces = [{one["space"] for one in process["objects"] + process["devices"]} - {"host"} for process in processes]
    assert sorted(spaces, key=len) == [set(), {"cuda:1", "pinned"}]


def test_a_linked_runtime_is_not_the_users_code_and_the_drivers_table_holds_nothing(tmp_path):
    watched = watch(tmp_path, PROGRAMS / "with_linked_runtime", env=TEST_DRIVER)
    source = SCRIPT.with_name("with_linked_runtime.c")
    holders = {one["site"].get("line"): one.get("holders", []) for one in watched.findings("leak")}
    kept, dropped, created = (holders[line_of(source, f"/* {name} */")] for name in ("kept", "dropped", "created"))
    assert (kept[0]["state"], kept[0]["path"][0]["name"]) == ("held", "kept")
    # A stale word on the stack may still have the latest block.
    assert (dropped[0]["state"], created) == ("unknown", [])


def test_linked_code_without_lines_is_the_users_if_they_name_it(tmp_path):
    watched = watch(tmp_path, PROGRAMS / "with_linked_runtime", options=("--own", "take_from_device"), env=TEST_DRIVER)
    assert "\n   at take_from_device (" in watched.stderr


def tensors_on_device(used, reserved):
    stack = [("answer", "app.py", 9)]
    return [
        made.Series("cuMemAlloc", lambda _: (1, reserved), stack, space="cuda:0"),
        made.Series("torch.Storage", lambda now: (min(used(now), 1), used(now)), stack, space="cuda:0"),
        made.Series("torch.Storage", lambda now: (1, reserved, 0, 0, used(now)), stack, made.CACHE, "cuda:0"),
    ]


def test_an_idle_cache_is_reported_on_a_device_that_others_fill(tmp_path):
    whole = made.Series("device used", lambda _: (0, 40_000 * MIB, 0, 0, 700 * MIB), (), made.FIGURE, "cuda:0")
    found = report(made.service(whole, *tensors_on_device(lambda _: 50 * MIB, 700 * MIB)).save(tmp_path))
    assert found["processes"][0]["devices"][0]["used_bytes"] == 40_000 * MIB
    assert [(one["kind"], one["live_bytes"]) for one in found["findings"]] == [("engine-cache", 650 * MIB)]


def test_tensors_that_go_as_python_shuts_down_were_no_idle_cache(tmp_path):
    tensors = tensors_on_device(lambda now: 600 * MIB * (now < 9.3), 600 * MIB)
    found = report(made.service(*tensors).save(tmp_path))
    parts = found["processes"][0]["devices"][0]["parts"]
    assert (parts["engine_objects"], parts["engine_caches"], found["findings"]) == (600 * MIB, 0, [])


def contexts_on_device(workspace):
    def growing(kind, line, each):
        stack = [("answer", "app.py", line)]
        return made.Series(kind, lambda now: (round(3 * now), round(3 * now) * each * MIB), stack, space="cuda:0")

    return growing("llama_context", 9, 20), growing("cuMemAlloc", 9, 20), growing("cuMemAlloc", 10, workspace)


@pytest.mark.parametrize(("workspace", "related"), [(2, []), (64, [30 * 84 * MIB])])
def test_a_leak_tells_when_the_driver_gave_much_more_than_its_objects_have(tmp_path, workspace, related):
    (leak,) = report(made.service(*contexts_on_device(workspace)).save(tmp_path))["findings"]
    assert (leak["live_bytes"], [one["bytes"] for one in leak["related"]]) == (600 * MIB, related)


def test_leaked_sessions_show_what_the_driver_gave_them(tmp_path):
    def growing(kind, each, space):
        return made.Series(
            kind, lambda now: (round(now), round(now) * each * MIB), [("load", "app.py", 4)], space=space
        )

    series = growing("OrtSession", 2, "host"), growing("cuMemAlloc", 80, "cuda:0")
    (leak,) = report(made.service(*series).save(tmp_path))["findings"]
    assert (leak["type"], [(one["role"], one["bytes"]) for one in leak["related"]]) == (
        "OrtSession",
        [("and on cuda:0", 800 * MIB)],
    )


@pytest.mark.parametrize(("seconds", "verdict"), [(10, "steady"), (100, "leak")])
def test_the_drivers_own_malloc_is_judged_after_its_start(tmp_path, seconds, verdict):
    stack = [("/usr/lib/libcuda.so.1", 0x1000), ("answer", "app.py", 9)]
    rising = made.Series("malloc", lambda now: (round(8 * now), round(8 * now) * MIB), stack, accuracy=made.SAMPLED)
    assert report(made.service(rising, seconds=seconds).save(tmp_path))["verdict"] == verdict


@pytest.mark.parametrize(("library", "kinds"), [("libcuda.so.1", []), ("libother.so", ["peak"])])
def test_kernels_that_the_driver_loads_at_the_first_request_are_no_peak(tmp_path, library, kinds):
    stack = [(f"/usr/lib/{library}", 0x1000), ("answer", "app.py", 9)]
    kernels = made.Series("malloc", lambda now: (now > 4, 230 * MIB * (now > 4)), stack)
    assert [one["kind"] for one in report(made.service(kernels).save(tmp_path))["findings"]] == kinds


def test_pytorchs_refusal_is_one_finding_with_the_tensors_that_held_the_memory(tmp_path):
    # In PyTorch's place, so that the driver's refusal and PyTorch's have one line of the program.
    (package := tmp_path / "site-packages" / "torch").mkdir(parents=True)
    (program := tmp_path / "app.py").write_text(
        f"import runpy\nrunpy.run_path({shutil.copy(SCRIPT, package)!r}, run_name='__main__')\n"
    )
    watched = watch(tmp_path, TORCH / "bin/python", program, "tensors", REPORTS, "refused", env=TEST_DRIVER)
    (refusal,) = watched.findings("out-of-memory")
    assert (refusal["type"], refusal["site"]["file"], refusal["site"]["line"]) == ("torch.Storage", str(program), 2)
    assert (refusal["space"], refusal["live_bytes"]) == ("cuda:1", 2 * MIB)
    assert [(one["type"], one["bytes"]) for one in refusal["related"]] == [("torch.Storage", 240 * MIB)]


@pytest.mark.parametrize(("library", "collections"), [("libother.so", "1"), ("libc10_cuda.so", "0")])
def test_a_budget_collects_no_garbage_under_pytorchs_lock(tmp_path, library, collections):
    loaded = shutil.copy(REPORTS, tmp_path / library)
    watched = run(tmp_path, "collections_at_a_refusal", loaded, options=("--budget", "cuda:0=8M"))
    assert watched.stdout.strip() == collections


def test_pooled_pytorch_keeps_its_statistics_its_error_and_its_convolutions():
    script = ROOT / "tests" / "gpu" / "pooled_torch.py"
    result = subprocess.run([TORCH / "bin/python", script, REPORTS], env=TEST_DRIVER, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_onnxruntime_values_count_on_their_device_from_python(tmp_path):
    recording = tmp_path / "recording"
    run(tmp_path, "onnxruntime_values")
    objects = report(recording)["processes"][0]["objects"]
    assert [(one["space"], one["live_bytes"]) for one in objects if one["type"] == "OrtValue"] == [("cuda:1", 4 * MIB)]


@pytest.mark.parametrize("has_figures", [True, False])
def test_an_idle_cuda_arena_gets_advice_for_its_device(tmp_path, has_figures):
    engine = ("run", "/site-packages/onnxruntime/capi/session.py", 3)
    load, request = ([engine, (name, "app.py", line)] for name, line in (("load", 5), ("answer", 9)))
    series = [
        made.Series("OrtSession", lambda _: (1, 20 * MIB), load),
        made.Series("cuMemAlloc", lambda _: (1, 100 * MIB), load, space="cuda:1"),
        made.Series("cuMemAlloc", lambda _: (3, 400 * MIB), request, space="cuda:1"),
        made.Series("cuMemAlloc", lambda _: (1, 300 * MIB), [("other", "app.py", 20)], space="cuda:1"),
    ]
    if has_figures:
        figures = (1, 500 * MIB, 0, 0, 100 * MIB)
        series.append(made.Series("OrtSession", lambda _: figures, load, subject=made.CACHE, space="cuda:1"))
    (cache,) = report(made.service(*series).save(tmp_path))["findings"]
    assert (cache["kind"], cache["space"], cache["live_bytes"]) == ("engine-cache", "cuda:1", 400 * MIB)
    assert '"gpu:1"' in cache["advice"] and "cpu" not in cache["advice"].lower()
