"""Correct programs that watching could harm. tests/hosts has the real ones."""

import os
import re
import resource
import subprocess

import pytest
from support import BUILD, MIB, PROGRAMS, ROOT, TENURE, line_of
from watching import watch

AWKWARD = PROGRAMS / "awkward"
SOURCE = ROOT / "tests/harmless/awkward.c"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give root up")
@pytest.mark.parametrize("jailed", [False, True])
def test_a_worker_that_drops_root_stays_recorded(tmp_path, jailed):
    (jail := tmp_path / "jail").mkdir()
    watched = watch(tmp_path, AWKWARD, "worker_drops_root", *([jail] if jailed else []))
    assert (watched.status, watched.stdout, list(jail.iterdir())) == (0, "done\ndone\n", [])
    (leak,) = watched.findings("leak")
    if not jailed:
        assert leak["site"]["line"] == line_of(SOURCE, "/* leak */")
        watched.assert_explained()
    assert (tmp_path / "recording").stat().st_mode & 0o077 == 0


def test_wrong_unwind_tables_only_end_the_stack(tmp_path):
    watched = watch(tmp_path, AWKWARD, "wrong_tables")
    assert (watched.status, watched.stdout) == (0, "done\n")


def test_another_wrapper_sees_every_call_and_its_quota_holds(tmp_path):
    variables = os.environ | {
        "LD_PRELOAD": PROGRAMS / "libother_wrapper.so",
        "LD_LIBRARY_PATH": BUILD / "cuda-test-driver",
    }
    watched = watch(tmp_path, AWKWARD, "wrapped_calls", env=variables)
    assert watched.stdout == "saw dlsym\nsmall 0\nlarge 2\nsaw mmap\nsaw mremap\nsaw unshare\nsaw setns\ndone\n"
    (process,) = watched.report["processes"]
    assert [one["live_bytes"] for one in process["objects"] if one["space"] == "cuda:0"] == [MIB]


def test_the_program_keeps_nearly_all_of_its_address_space(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (200 * MIB, 200 * MIB))

    bare = subprocess.check_output([AWKWARD, "count_address_space"], preexec_fn=limit, text=True)
    watched = watch(tmp_path, AWKWARD, "count_address_space", preexec_fn=limit)
    assert int(watched.stdout.split()[0]) >= int(bare.split()[0]) - 12
    assert watched.report["processes"][0]["seconds"] >= 0.2


def test_a_fragmented_heap_is_measured_without_mallocs_lock(tmp_path):
    watched = watch(tmp_path, AWKWARD, "fragment")
    parts = watched.report["processes"][0]["parts"]
    assert parts["malloc_live"] == pytest.approx(int(watched.stdout.split()[0]), rel=0.05)
    assert parts["malloc_free"] == pytest.approx(72 * MIB, rel=0.05)
    imported = subprocess.check_output(["nm", "-D", "--undefined-only", BUILD / "lib/libtenure-agent.so"], text=True)
    assert re.findall(r"mallinfo|malloc_info|malloc_stats", imported) == []


def test_what_is_freed_during_a_walk_of_the_heap_does_not_stay_live(tmp_path):
    watched = watch(tmp_path, AWKWARD, "free_behind_a_walk")
    parts = watched.report["processes"][0]["parts"]
    assert parts["malloc_live"] == pytest.approx(int(watched.stdout.split()[0]), rel=0.05)


def test_the_agent_leaves_its_thread_locals_to_no_loader():
    """Finding one that way can allocate, and the loader ends the process if that fails."""
    relocations = subprocess.check_output(["objdump", "-R", BUILD / "lib/libtenure-agent.so"], text=True)
    assert "TPOFF" in relocations
    assert "DTPMOD" not in relocations


def test_a_library_at_an_unloaded_ones_address_gets_its_own_name(tmp_path):
    watched = watch(
        tmp_path, AWKWARD, "swap_plugins", PROGRAMS / "libfirst_plugin.so", PROGRAMS / "libsecond_plugin.so"
    )
    assert watched.stdout == "same address\ndone\n"
    assert watched.only_leak()["site"]["function"] == "second_maker"


def test_a_child_inherits_no_lock_that_a_hook_took(tmp_path):
    watched = watch(tmp_path, AWKWARD, "fork_amid_closing")
    assert (watched.status, watched.stdout) == (0, "done\n")


@pytest.mark.parametrize("mode", [(), ("--guard",)])
def test_a_struct_is_forwarded_from_the_end_of_a_stack(tmp_path, mode):
    watched = watch(tmp_path, PROGRAMS / "stack_end", options=mode)
    assert (watched.status, watched.stdout) == (0, "done\n")


def test_the_agent_knows_every_system_call_that_it_makes(tmp_path):
    """It steps aside when a program's own filter forbids one of those."""

    def calls(name, *watcher):
        """Of the last program that is started, and its threads and children."""
        command = [*watcher, "strace", "--follow-forks", "-o", tmp_path / name, AWKWARD, "worker_drops_root"]
        subprocess.run(command, capture_output=True, check=True)
        return set(re.findall(r"(?m)^\d+ +(\w+)\(", (tmp_path / name).read_text()))

    made = calls("watched", TENURE, "run", "-o", tmp_path / "recording", "--") - calls("bare")
    assert {"close_range", "process_vm_writev"} <= made
    assert made - set(re.findall(r"SYS_(\w+)", (ROOT / "src/base/seccomp_filter.cpp").read_text())) == set()
