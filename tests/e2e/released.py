"""Describes what a program can rely on, a fact on each line. tests/released has the facts that must stay true.

Run it at a release, to add the present facts to those. It never removes one.
"""

import enum
import inspect
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import dotnet_support
from djl_support import DJL_JARS
from support import BUILD, CACHE, ROOT, report, tenure
from tiny_llama import write_tiny_llama

RELEASED = ROOT / "tests" / "released"
RECORDINGS = sorted((RELEASED / "recordings").glob("*.tenure"))
JAR = BUILD / "java" / "tenure.jar"
WITH_DEVICE = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "cuda-test-driver"), "TEST_CUDA_DEVICES": "1024"}
# Marks a fact that follows from others, as an inherited member does. It is not pinned, but satisfies one that is, so a
# member may move to a base class.
IMPLIED = "implied "


def pinned(listing: Path) -> list[str]:
    facts = listing.read_text().splitlines()
    assert facts
    return facts


def lost(released: Iterable[str], present: Iterable[str]) -> list[str]:
    return sorted(set(released) - {fact.removeprefix(IMPLIED) for fact in present})


def report_facts(result: Any) -> Iterator[str]:
    """Leaves out wording, rates, and native frames, whose names depend on the files that are installed."""

    def pick(item: Any, keys: str) -> str:
        return " ".join(f"{key}={item[key]}" for key in keys.split() if item[key] != "")

    yield f"verdict {result['verdict']}"
    yield f"leaks {sum(finding['kind'] == 'leak' for finding in result['findings'])}"
    for finding in result["findings"]:
        site = "" if "module" in finding["site"] else " at " + pick(finding["site"], "function file line")
        figures = pick(finding, "kind type space name scope live_count live_bytes borrowed_bytes accuracy")
        alike = sum(pick(one, "kind type space") == pick(finding, "kind type space") for one in result["findings"])
        yield f"finding {figures}{site}{' with advice' if finding['advice'] else ''}"
        yield f"findings {pick(finding, 'kind type space')}: {alike}"
        yield from (f"related to {finding['kind']}: {pick(one, 'role type name bytes')}" for one in finding["related"])
    for process in result["processes"]:
        yield "process " + pick(process, "pid host command exited resident_bytes peak_resident_bytes")
        yield from ("device " + pick(one, "space used_bytes capacity_bytes") for one in process["devices"])
        for account in (process, *process["devices"]):
            yield from (f"part {account.get('space', 'host')} {name}={n}" for name, n in account["parts"].items())
        yield from ("model " + pick(one, "type name bytes") for one in process["models"])
        yield from ("objects " + pick(one, "type space live_count live_bytes") for one in process["objects"])
        yield from ("scope " + pick(one, "path space live_count live_bytes budget_bytes") for one in process["scopes"])


def write_inputs(folder: Path) -> Path:
    """The files that commands.txt names."""
    for name in ("leak", "steady"):
        shutil.copy(RELEASED / "recordings" / f"onnxruntime-c-{name}.tenure", folder / f"{name}.tenure")
    (folder / "buffers.csv").write_text("id,lower,upper,size,space\na,0,2,4096,gpu\nb,1,3,4096,gpu\nc,0,3,64,host\n")
    write_tiny_llama(folder / "tiny.gguf")
    return folder


def fields(path: str, value: Any) -> Iterator[str]:
    # Whether these have any sentence to say is no promise.
    if path.endswith(("notices[]", "notes[]", "missing[]")):
        return
    yield from [f"{path} exists"] if value is None else [f"{IMPLIED}{path} exists", f"{path} {type(value).__name__}"]
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from fields(f"{path}[]", inner)


def json_outputs(inputs: Path) -> Iterator[tuple[str, Any]]:
    """Between them, they have every field."""

    def ask(*arguments: object, **options: Any) -> Any:
        result = tenure(*arguments, "--format", "json", cwd=inputs, env=WITH_DEVICE, **options)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    yield "report", ask("report", *RECORDINGS)
    yield "report", ask("report", ROOT / "tests" / "fixtures" / "version-1.tenure")
    for name in ("cuda-leak", "library-scopes"):
        pair = RELEASED / "recordings" / f"{name}.tenure", "steady.tenure"
        yield from (("diff", ask("diff", *pair)), ("diff", ask("diff", *reversed(pair))))
    yield "plan-buffers", ask("plan", "buffers.csv", "--capacity", "1M")
    yield "plan-model", ask("plan", "tiny.gguf", "--device", "gpu=4M", "--device", "host=1G", "--gpu-layers", 3)
    yield "doctor", ask("doctor", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 40, 1 << 40)))


def json_facts(outputs: Iterable[tuple[str, Any]]) -> Iterator[str]:
    for command, output in outputs:
        yield from fields(command, output)
        yield f"{command}.schema is {output['schema']}"


def metric_facts(text: str) -> Iterator[str]:
    yield from (f"{name} is a {kind}" for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.MULTILINE))
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.MULTILINE):
        yield from (f"{name} has {label}" for label in re.findall(r'\w+="[^"]*"', labels))


def output(*command: object) -> list[str]:
    return subprocess.check_output([str(word) for word in command], text=True).splitlines()


def java_facts(jar: Path = JAR) -> list[str]:
    lister = RELEASED / "tools" / "ListSurface.java"
    return output("java", "-XX:TieredStopAtLevel=1", "-cp", f"{jar}:{DJL_JARS}:{CACHE}/jars/junit/*", lister, jar)


def dotnet_command(*arguments: str) -> list[str]:
    return dotnet_support.command(dotnet_support.build(RELEASED / "Released.csproj"), *arguments)


def dotnet_facts() -> list[str]:
    return output(*dotnet_command("surface"))


def signature_facts(name: str, function: Any) -> Iterator[str]:
    yield f"{name} is callable"
    if not inspect.isfunction(function) or name.endswith(NOT_CALLED):
        return
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls")]
    required = [one for one in parameters if one.default is one.empty and "VAR" not in one.kind.name]
    yield f"{name} requires {len(required)}"
    for position, one in enumerate(parameters):
        if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD):
            yield f"{name} takes {one.name} at {position}"
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
            yield f"{name} takes {one.name}={'' if one.default is one.empty else repr(one.default)}"


PROTOCOLS = {f"__{name}__" for name in ("init", "call", "enter", "exit", "array", "dlpack", "dlpack_device")}
# Programs use these, but only Python or the binding passes their arguments.
NOT_CALLED = ("Array.__init__", "Lease.__init__", "__exit__")


def member_facts(name: str, member: Any) -> Iterator[str]:
    if inspect.isroutine(member):
        yield from signature_facts(name, getattr(member, "__func__", member))
    else:
        yield f"{name} = {member!r}" if isinstance(member, int | str | enum.Enum) else f"{name} exists"


def class_facts(name: str, kind: type, public: list[Any]) -> Iterator[str]:
    yield f"{name} is a class"
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{key} = {member.value}" for key, member in kind.__members__.items())
        return
    ours = [level for level in kind.__mro__ if level.__module__.split(".")[0] == kind.__module__.split(".")[0]]
    bases = [base for base in kind.__mro__[1:-1] if base in public or base.__module__ == "builtins"]
    yield from (f"{name} is a {base.__name__}" for base in bases)
    # A field of a dataclass or a TypedDict is only an annotation.
    members: dict[str, tuple[type, Any]] = {}
    for level in reversed(ours):
        members |= {key: (level, None) for key in inspect.get_annotations(level)}
        members |= {key: (level, member) for key, member in vars(level).items()}
    for key, (level, member) in members.items():
        if key.startswith("_") and key not in PROTOCOLS or key == "__init__" and not inspect.isfunction(member):
            continue
        inherited = any(issubclass(base, level) for base in bases if base in public)
        yield from (IMPLIED * inherited + fact for fact in member_facts(f"{name}.{key}", member))


def python_facts(package: ModuleType) -> Iterator[str]:
    public = {name: getattr(package, name) for name in package.__all__}
    for name, value in public.items():
        yield from (
            class_facts(name, value, [*public.values()]) if isinstance(value, type) else member_facts(name, value)
        )


def pin() -> None:
    sys.path.insert(0, str(BUILD / "python"))
    with tempfile.TemporaryDirectory() as folder:
        outputs = list(json_outputs(write_inputs(Path(folder))))
    metrics = tenure("report", RELEASED / "recordings" / "cuda-leak.tenure", "--format", "prometheus").stdout
    present = {
        "json": json_facts(outputs),
        "metrics": metric_facts(metrics),
        "java": java_facts(),
        "dotnet": dotnet_facts(),
        "python": python_facts(__import__("tenure")),
    }
    listings = {RELEASED / "surface" / f"{name}.txt": facts for name, facts in present.items()}
    listings |= {recording.with_suffix(".txt"): report_facts(report(recording)) for recording in RECORDINGS}
    for listing, facts in listings.items():
        kept = {*(pinned(listing) if listing.exists() else ()), *(one for one in facts if not one.startswith(IMPLIED))}
        listing.write_text("".join(f"{fact}\n" for fact in sorted(kept)))


if __name__ == "__main__":
    pin()
