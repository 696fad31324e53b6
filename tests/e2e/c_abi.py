"""Describes the built C ABI, a fact on each line. At a release, write that to tests/fixtures/c-abi.txt."""

import re
import subprocess
import tempfile
from pathlib import Path

from support import BUILD, ROOT

HEADER = ROOT / "include" / "tenure" / "tenure.h"


def output(*command: object) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True).stdout


def exports() -> list[str]:
    library = BUILD / "lib" / "libtenure.so"
    symbols = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    names = re.findall(r"SONAME +(\S+)", output("objdump", "-p", library))
    return [f"library {name}" for name in names] + [f"symbol {name}" for name in sorted(symbols)]


def prototypes(source: str, folder: Path) -> list[str]:
    output("gcc", f"-I{ROOT}/include", "-fsyntax-only", "-aux-info", folder / "prototypes", HEADER)
    functions = re.findall(r"\*/ extern (.*\btenure_\w+ \(.*);", (folder / "prototypes").read_text())
    # The last word of a callback's parameter is its name, which is no part of the ABI.
    types = [re.sub(r" \w+(?=,|\)$)", "", one) for one in re.findall(r"typedef ([^;{]*\btenure_\w+[^;{]*);", source)]
    return [f"function {one}" for one in functions] + [f"type {one}" for one in types]


def layouts(source: str, folder: Path) -> list[str]:
    macros = re.findall(
        r"#define (TENURE_\w+) \(*(?:\d|U?INT|tenure_\w+\))", output("gcc", f"-I{ROOT}/include", "-E", "-dD", HEADER)
    )
    constants = [*re.findall(r"\bTENURE_\w+", source), *macros, "TENURE_CUDA(1)"]
    constants.remove("TENURE_ABI_LEVEL")
    prints = [f'"constant {name} %lld\\n", (long long){name}' for name in dict.fromkeys(constants)]
    for struct, body in re.findall(r"struct (tenure_\w+) \{(.*?)\}", source):
        prints.append(f'"struct {struct} %zu\\n", sizeof({struct})')
        for kind, name in re.findall(r" ([^;]+) (\w+);", body):
            prints.append(f'"field {struct} %zu {kind} {name}\\n", offsetof({struct}, {name})')
    calls = "".join(f"printf({arguments});\n" for arguments in prints)
    (folder / "layouts.c").write_text(f'#include <stdio.h>\n#include "{HEADER}"\nint main(void) {{\n{calls}}}\n')
    output("gcc", f"-I{ROOT}/include", folder / "layouts.c", "-o", folder / "layouts")
    return output(folder / "layouts").splitlines()


def describe() -> list[str]:
    source = " ".join(output("gcc", f"-I{ROOT}/include", "-E", "-P", HEADER).split())
    with tempfile.TemporaryDirectory() as folder:
        return exports() + prototypes(source, Path(folder)) + layouts(source, Path(folder))


if __name__ == "__main__":
    print("\n".join(describe()))
