"""tenure_malloc as a host program sees it. Each scenario is a Python process that loads the library late."""

import os
import re
import subprocess
import sys
import textwrap

import pytest
from support import BUILD, PROGRAMS, report

LIBRARY = BUILD / "lib/libtenure.so"
PRELUDE = f"""
import ctypes as c, os, threading, time
MIB = 1 << 20
lib = c.CDLL({str(LIBRARY)!r})
malloc, free, trim = lib.tenure_malloc, lib.tenure_free, lib.tenure_trim
malloc.restype, malloc.argtypes, free.argtypes = c.c_void_p, [c.c_size_t], [c.c_void_p]
lib.tenure_last_error.restype = c.c_char_p
lib.tenure_process_scope.restype = c.c_uint64
process = lambda: c.c_uint64(lib.tenure_process_scope())
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096
def used(size):
    block = malloc(size)
    assert block and block % 64 == 0
    return c.memset(block, 1, size)
def live_bytes():
    usage = (c.c_uint64 * 5)(40)
    assert lib.tenure_scope_usage(process(), 0, usage) == 0
    return usage[2]
def settles(level, traffic=lambda: None):
    deadline = time.monotonic() + 20
    while resident() > level:
        assert time.monotonic() < deadline, (resident() - level) / MIB
        traffic()
        time.sleep(0.01)
"""


def run(*command, **environment):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)


def scenario(code, **environment):
    result = run(sys.executable, "-c", PRELUDE + textwrap.dedent(code), **environment)
    assert result.returncode == 0, result.stderr
    return result


def test_a_huge_page_that_the_kernel_filled_after_a_trim_goes_back_whole():
    scenario("""
        pairs = [(malloc(MIB // 8), malloc(2 * MIB - MIB // 8)) for _ in range(32)]
        survivor = used(MIB)
        for _, large in pairs: free(large)
        trim()
        before = resident()
        for small, _ in pairs: c.memset(small, 1, MIB // 8)
        for small, _ in pairs: free(small)
        trim()
        assert resident() < before + 3 * MIB, (resident() - before) / MIB
    """)


@pytest.mark.parametrize("traffic", ["None", "[free(used(size)) for size in (100, 3000, 500_000)]"])
def test_a_burst_goes_back_with_no_call(traffic):
    scenario(f"""
        before = resident()
        blocks = [used(4000) for _ in range(20_000)] + [used(size * MIB) for size in (1, 30, 100)]
        assert resident() > before + 190 * MIB
        for index, block in enumerate(blocks):
            if index % 67: free(block)
        settles(before + 8 * MIB, lambda: {traffic})
        assert c.string_at(blocks[67], 4000) == bytes([1]) * 4000
    """)


def test_trim_empties_the_cache_of_a_thread_that_sleeps():
    scenario("""
        ready = threading.Event()
        def work():
            for size in range(256, 4097, 256):
                for block in [used(size) for _ in range(128)]: free(block)
            ready.set()
            time.sleep(60)
        before = resident()
        threading.Thread(target=work, daemon=True).start()
        ready.wait()
        trim()
        assert resident() - before < 2 * MIB
    """)


def test_blocks_count_against_the_process_budget():
    scenario("""
        assert lib.tenure_set_budget(process(), 0, c.c_uint64(8 * MIB)) == 0
        large, small = malloc(6 * MIB), malloc(100)
        assert live_bytes() == 6 * MIB + 128
        assert malloc(3 * MIB) is None
        assert b"3.0 MiB" in lib.tenure_last_error() and b"tenure_malloc" in lib.tenure_last_error()
        rest = list(iter(lambda: malloc(4096), None))
        assert len(rest) == 2 * MIB // 4096 - 1
        for block in [large, small, *rest]: free(block)
        whole = malloc(8 * MIB)
        assert whole
        free(whole)
        assert live_bytes() == 0
        free(malloc(4 * MIB))
        assert lib.tenure_set_budget(process(), 0, c.c_uint64(MIB)) == 0
        assert malloc(4 * MIB) is None
    """)


def test_impossible_sizes_are_refused():
    scenario("""
        for size in (1 << 40, 1 << 62, (1 << 64) - 1):
            assert malloc(size) is None and b"out of host memory" in lib.tenure_last_error(), lib.tenure_last_error()
        assert live_bytes() == 0 and malloc(0) != malloc(0)
    """)


def test_it_works_under_a_limit_on_address_space():
    scenario("""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))
        blocks = [used(100), malloc(300 * MIB), used(MIB)]
        assert all(blocks) and malloc(900 * MIB) is None
        free(blocks[1])
        assert malloc(600 * MIB)
    """)


@pytest.mark.parametrize("size", [1000, 100_000])
def test_bad_frees_are_named_and_change_nothing(size, tmp_path):
    code = f"""
        kept, freed = malloc({size}), malloc({size})
        free(freed)
        for pointer in (None, freed, kept + 64, kept + 1, id(lib)): free(pointer)
        assert len({{kept, malloc({size}), malloc({size})}}) == 3
        assert lib.tenure_record({bytes(tmp_path)!r}) == 0
    """
    causes = ["already free", "64 B into a block", "1 B into a block", "no block"]
    for line, cause in zip(scenario(code).stderr.splitlines(), causes, strict=True):
        assert cause in line
    assert "double-release" in [finding["kind"] for finding in report(tmp_path)["findings"]]


def test_a_forked_child_allocates_and_gives_back():
    scenario("""
        def churn():
            while True: free(malloc(200)), free(malloc(MIB))
        inherited = used(64 * MIB)
        threading.Thread(target=churn, daemon=True).start()
        for last in [False] * 20 + [True]:
            if os.fork() == 0:
                before = resident()
                free(used(200)), free(inherited)
                if last: settles(before - 56 * MIB)
                os._exit(0)
            assert os.wait()[1] == 0
    """)


@pytest.mark.parametrize("size", ["64", "100000"])
@pytest.mark.parametrize("misuse", ["none", "overflow", "after-free"])
def test_memory_tools_see_each_block(misuse, size):
    asan = run(PROGRAMS / "pool_misuse_asan", misuse, size)
    assert ("AddressSanitizer" in asan.stderr, asan.returncode != 0) == (misuse != "none",) * 2, asan.stderr
    valgrind = run("valgrind", "--quiet", "--error-exitcode=9", PROGRAMS / "pool_misuse", misuse, size)
    assert valgrind.returncode == (0 if misuse == "none" else 9), valgrind.stderr
    assert ("free'd" in valgrind.stderr) == (misuse == "after-free")


def test_a_complaint_does_not_kill_a_host_whose_reader_has_gone():
    prelude = "import os, signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL); r, w = os.pipe(); os.dup2(w, 2)"
    assert run(sys.executable, "-c", f"{prelude}; os.close(r){PRELUDE}free(id(lib))").returncode == 0


def test_the_checking_mode_reports_a_write_after_free():
    assert run(PROGRAMS / "pool_misuse", "none", "100", TENURE_CHECK="1").stderr == ""
    assert (
        "after it was freed, at offset 7" in run(PROGRAMS / "pool_misuse", "after-free", "100", TENURE_CHECK="1").stderr
    )


def test_thread_local_data_stays_small_enough_to_load_late():
    (size,) = re.findall(r"TLS(?:\s+\S+){4}\s+(\S+)", run("readelf", "-lW", LIBRARY).stdout)
    assert int(size, 16) <= 256


def test_the_example_is_refused_its_second_block():
    assert run(PROGRAMS / "plain_blocks").stdout.splitlines()[0] == (
        "out of host memory: 32.0 MiB (33,554,432 bytes) wanted in the process scope, "
        "and the budget of the process scope refused"
    )
