import ast
import os
import re
import subprocess
from importlib.util import resolve_name

import pytest
from support import BUILD, ROOT

LAYERS = re.findall(r"^\| `src/(\w+)/`", (ROOT / "docs/contributing/architecture.md").read_text(), re.MULTILINE)


def test_each_layer_includes_only_those_before_it():
    upward = []
    for source in (ROOT / "src").rglob("*.[ch]*"):
        allowed = ["tenure", *LAYERS[: LAYERS.index(source.relative_to(ROOT).parts[1]) + 1]]
        for folder in re.findall(r'^#include "([^/"]+)/', source.read_text(), re.MULTILINE):
            if folder not in allowed:
                upward.append(f"{source.relative_to(ROOT)} includes {folder}/")
    assert upward == []


def includes(folder):
    """What each unit includes. A unit is the files that differ only in their suffix, as x.hpp and x.cpp do."""
    graph = {}
    for source in folder.rglob("*.[ch]*"):
        names = re.findall(r'^\s*#\s*include "(.+?)"', source.read_text(), re.MULTILINE)
        paths = [source.parent / name if (source.parent / name).exists() else folder / name for name in names]
        unit, *used = (os.path.relpath(path.with_suffix(""), folder) for path in (source, *paths))
        graph.setdefault(unit, set()).update(set(used) - {unit})
    return graph


def imports(package):
    """What each module or stub imports of its package, also inside a function or only for the type checker."""
    modules = {
        path: ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        for path in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }
    graph = {module: set() for module in modules.values()}
    for path, module in modules.items():
        folder = ".".join(path.parent.relative_to(package.parent).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                graph[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), folder)
                named = (f"{origin}.{alias.name}" for alias in node.names)
                graph[module].update(name if name in graph else origin for name in named)
    return graph


def circles(graph):
    """Each largest group of units that all depend on each other."""
    reached = {unit: set(used) for unit, used in graph.items()}
    for middle in graph:
        for others in reached.values():
            if middle in others:
                others |= reached[middle]
    groups = {tuple(sorted(other for other in reached[unit] if unit in reached.get(other, ()))) for unit in graph}
    return sorted(groups - {()})


@pytest.mark.parametrize(
    ("read", "folder"), [(includes, "src"), (includes, "bindings/python/native"), (imports, "bindings/python/tenure")]
)
def test_no_units_depend_on_each_other_in_a_circle(read, folder):
    graph = read(ROOT / folder)
    assert any(used & graph.keys() for used in graph.values())
    found = circles(graph)
    assert not found, "\n".join(map(", ".join, found))


def test_a_circle_of_includes_is_seen(tmp_path):
    (tmp_path / "low").mkdir()
    files = {"a.hpp": "low/b.hpp", "a.cpp": "low/a.hpp", "b.cpp": "c.hpp", "c.hpp": "low/a.hpp", "d.cpp": "low/a.hpp"}
    for name, included in files.items():
        (tmp_path / "low" / name).write_text(f'#include "{included}"\n')
    assert circles(includes(tmp_path)) == [("low/a", "low/b", "low/c")]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("b.py", "if TYPE_CHECKING:\n    from .a import A"),
        ("b.py", "def late():\n    import package.a"),
        ("b.pyi", "from package import a"),
    ],
)
def test_a_circle_of_imports_is_seen(tmp_path, file, text):
    package = tmp_path / "package"
    package.mkdir()
    for name, source in {"__init__.py": "from . import a", "a.py": "from . import b", file: text}.items():
        (package / name).write_text(source)
    assert circles(imports(package)) == [("package.a", "package.b")]


def files_with(pattern):
    sources = (path for path in (ROOT / "src").rglob("*") if path.is_file())
    return {str(path.relative_to(ROOT / "src")) for path in sources if re.search(pattern, path.read_text())}


@pytest.mark.parametrize(
    ("folder", "names"), [("onnxruntime", r"(?i:onnx)|\bOrt[A-Z]"), ("torch", "(?i:torch)"), ("llama", "(?i:llama)")]
)
def test_an_engine_stays_in_its_folder(folder, names):
    planner = ("model/", "cli/plan", "report/page/plan")
    outside = [name for name in files_with(names) if not name.startswith((f"engines/{folder}/", *planner))]
    assert 1 <= len(outside) <= 4, outside
    assert [name for name in outside if name.startswith(("hook/", "heap/", "report/"))] == []


def test_only_the_listed_files_depend_on_the_cpu_or_on_linux():
    listed = set(
        re.findall(
            r"`src/([\w/.]+\.\w+)`", (ROOT / "docs/contributing/extending.md").read_text().partition("## A port")[2]
        )
    )
    found = files_with(
        r'__builtin_ia32|X86_64|asm volatile|%rsp|\bx29\b|\bsyscall\(|<linux/|"/proc/|"/sys/'
        r"|\bmadvise\(|\bprctl\(|GLIBC_|<link\.h>"
    )
    assert found and found - listed == set()


@pytest.mark.parametrize("library", ["libtenure.so", "libtenure-agent.so"])
def test_guest_libraries_bring_no_cpp_runtime_or_engine(library):
    path = BUILD / "lib" / library
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "--format=just-symbols", path], text=True).split()
    assert exported
    assert [name for name in exported if name.startswith(("_Z", "__cxa", "_Unwind")) and "c10" not in name] == []
    needed = re.findall(r"NEEDED\s+(\S+?)\.so", subprocess.check_output(["objdump", "-p", path], text=True))
    assert set(needed) <= {"libtenure", "libc", "libm", "libz", "libgcc_s", "ld-linux-x86-64"}


def test_no_unit_brings_the_agents_exports_into_the_library():
    def exports(name):
        command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", BUILD / "lib" / name]
        return set(subprocess.check_output(command, text=True).split())

    shared = exports("libtenure.so") & exports("libtenure-agent.so")
    assert shared == {"DllGetClassObject", "tenure_private_own_heap_1", "tenure_private_page_writer"}
