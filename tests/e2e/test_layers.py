import re
import subprocess

import pytest
from support import BUILD, ROOT

LAYERS = re.findall(r"^\| `src/(\w+)/`", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def test_each_layer_includes_only_those_before_it():
    upward = []
    for source in (ROOT / "src").rglob("*.[ch]*"):
        allowed = ["tenure", *LAYERS[: LAYERS.index(source.relative_to(ROOT).parts[1]) + 1]]
        for folder in re.findall(r'^#include "([^/"]+)/', source.read_text(), re.MULTILINE):
            if folder not in allowed:
                upward.append(f"{source.relative_to(ROOT)} includes {folder}/")
    assert upward == []


@pytest.mark.parametrize("library", ["libtenure.so", "libtenure-agent.so"])
def test_guest_libraries_bring_no_cpp_runtime_or_engine(library):
    path = BUILD / "lib" / library
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "--format=just-symbols", path], text=True).split()
    assert exported
    assert [name for name in exported if name.startswith(("_Z", "__cxa", "_Unwind")) and "c10" not in name] == []
    needed = re.findall(r"NEEDED\s+(\S+?)\.so", subprocess.check_output(["objdump", "-p", path], text=True))
    assert set(needed) <= {"libtenure", "libc", "libm", "libz", "libgcc_s", "ld-linux-x86-64"}
