"""What the agent does in another way before glibc 2.34."""

import subprocess

import pytest
from clean_machine import OLDEST
from leaks import assert_is_the_workers_leak, only_leak
from support import CACHE

PYTHON = CACHE / "conda/python312/bin/python"


@pytest.fixture
def system():
    return OLDEST


@pytest.fixture(autouse=True)
def installed(machine):
    machine.run("dpkg-deb -x /packages/*amd64.deb /")


def test_it_is_that_glibc(machine):
    assert "version 2.28" in machine.run("/lib64/libc.so.6")


def test_a_program_whose_main_thread_only_ends_itself_finishes(machine):
    program = "import ctypes, time; kept = bytearray(9 << 20); time.sleep(1); ctypes.CDLL(None).pthread_exit(0)"
    assert "Verdict" in machine.run(f"timeout -s KILL 20 tenure run -- {PYTHON} -c '{program}' 2>&1")


def test_a_thread_that_has_the_loaders_lock_may_wait_for_one_in_malloc(machine):
    (machine.folder / "root/walk.py").write_text("""
import ctypes, threading, time
visit = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(lambda *_: time.sleep(0.01) or 0)
walk = ctypes.CDLL(None).dl_iterate_phdr
walker = threading.Thread(target=lambda: [walk(visit, None) for _ in range(10)])
walker.start()
while walker.is_alive():
    bytearray(4 << 20)
print("done")
""")
    assert machine.run(f"timeout -s KILL 30 tenure run -- {PYTHON} walk.py") == "done\n"


def test_posix_spawn_does_not_hand_a_text_file_to_the_shell(machine):
    script = machine.folder / "root/text"
    script.write_text("echo ran")
    script.chmod(0o755)
    program = 'import os; os.posix_spawn("./text", ["text"], {})'
    assert "Exec format error" in machine.run(f"! tenure run --quiet -- {PYTHON} -c '{program}' 2>&1")


def test_attach(machine):
    machine.run(f"""{PYTHON} /opt/examples/monitor/worker.py --leak --seconds 12 &
        sleep 1; tenure attach $! -o recording --for 6s; wait $!""")
    assert_is_the_workers_leak(only_leak(machine, "tenure"))


def test_attach_to_a_program_without_libdl_or_libpthread(machine):
    source = machine.folder / "root/leak.c"
    source.write_text("""#include <stdlib.h>
        #include <unistd.h>
        int main(void) { for (int n = 0; n < 400 && malloc(1 << 20); ++n) usleep(20000); }""")
    (glibc,) = CACHE.glob("conda/portable-x86_64/*/sysroot")
    flags = [f"--sysroot={glibc}", f"-B{glibc}/usr/lib64"]
    subprocess.run(["cc", "-g", *flags, source, "-o", source.with_suffix("")], check=True)
    machine.run("./leak & sleep 0.5; tenure attach $! -o recording --for 5s; wait $!")
    assert only_leak(machine, "tenure")["site"]["line"] == 3
