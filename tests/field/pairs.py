"""Finds the pairs, and builds each as its users would.

A pair is one source file. The variable TWIN makes it `faulty` or `healthy`. Beside the truth, its header has `needs`,
the folders of $TENURE_CACHE that it uses, and may have `options` for the JVM and a `build` other than the plain one.
"""

import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import dotnet_support
from djl_support import djl_environment
from score import header, marked
from support import BUILD, CACHE

HERE = Path(__file__).resolve().parent
WORK = BUILD / "field"
MODELS = WORK / "models"
SUFFIXES = {"java": "java", "python": "py", "dotnet": "cs", "c": "c"}
QUIET = {
    "DJL_OFFLINE": "true",
    "OPT_OUT_TRACKING": "true",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


@dataclass(frozen=True)
class Pair:
    source: Path

    @property
    def language(self) -> str:
        return self.source.parent.name

    @property
    def name(self) -> str:
        return f"{self.language}-" + re.sub(r"_|(?<=[a-z])(?=[A-Z])", "-", self.source.stem).lower()

    @property
    def folder(self) -> Path:
        return WORK / self.name

    @property
    def needs(self) -> list[str]:
        return self.setting("needs").split()

    @property
    def quick(self) -> bool:
        """Whether `./dev test` installs all that it needs."""
        return not any("field" in need for need in self.needs)

    def setting(self, key: str) -> str:
        return header(self.source).get(key, "")


def all_pairs() -> list[Pair]:
    sources = (path for language, suffix in SUFFIXES.items() for path in sorted(HERE.glob(f"{language}/*.{suffix}")))
    return [Pair(source) for source in sources if marked(source, "GUILTY")]


def call(*words: object) -> None:
    subprocess.run([str(word) for word in words], check=True, stdin=subprocess.DEVNULL, env=os.environ | QUIET)


def jdk(pair: Pair, program: str) -> str:
    return str(CACHE / "conda/jdk25/lib/jvm/bin" / program) if "conda/jdk25" in pair.needs else program


def class_path(pair: Pair) -> str:
    return ":".join([f"{pair.folder}/classes", *(f"{CACHE / need}/*" for need in pair.needs if "jars/" in need)])


def build_java(pair: Pair) -> None:
    sources = [pair.source, HERE / "java/Load.java"]
    if profile := pair.setting("build"):
        (pair.folder / "src/main/java").mkdir(parents=True)
        for source in sources:
            shutil.copy(source, pair.folder / "src/main/java")
        shutil.copy(HERE / "java/pom.xml", pair.folder)
        shutil.copy(CACHE / pair.needs[0] / "pom.xml", pair.folder / "parent.xml")
        settings = [f"-P{profile}", f"-Dmain=com.acme.{pair.source.stem}"]
        call("mvn", "--batch-mode", "--quiet", "--file", pair.folder / "pom.xml", *settings, "package")
    else:
        # `path` and `classfile` speak of the libraries' jars. The last flag lets a program use Unsafe.
        checks = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-XDignore.symbol.file"]
        call(jdk(pair, "javac"), "-g", *checks, "-cp", class_path(pair), "-d", pair.folder / "classes", *sources)


def build_python(pair: Pair) -> None:
    if "field-target" in pair.needs:  # as for a serverless function, the program lies among its dependencies
        shutil.copytree(CACHE / "field-target", pair.folder, dirs_exist_ok=True)
    for source in (pair.source, HERE / "python/load.py"):
        shutil.copy(source, pair.folder)


def build_dotnet(pair: Pair) -> None:
    project, packages = pair.folder / "src", pair.folder / "feed"
    shutil.copytree(HERE / "dotnet", project)
    packages.mkdir()
    settings = ["--configuration", "Release", "--source", packages, f"-p:RestorePackagesPath={pair.folder}/packages"]
    if pair.setting("build") == "package":
        dotnet_support.sdk("pack", project / "package", "--output", packages, *settings, version=dotnet_support.NEWEST)
    settings += [f"-p:Pair={pair.source.stem}", f"-p:Build={pair.setting('build')}", "--output", pair.folder / "app"]
    dotnet_support.sdk("publish", project / "Service.csproj", *settings, version=dotnet_support.NEWEST)


def build_c(pair: Pair) -> None:
    engine, library = CACHE / "conda/llama", pair.folder / f"lib{pair.source.stem}.so"
    compiler = ["cc", "-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-Wl,--allow-shlib-undefined"]
    linked = [f"-I{engine}/include", f"-L{engine}/lib", f"-Wl,-rpath,{engine}/lib", "-lllama"]
    call(*compiler, "-shared", "-fPIC", pair.source, *linked, "-o", library)
    call(*compiler, HERE / "c/load.c", library, "-o", pair.folder / "service")


def build(pair: Pair) -> None:
    """Does nothing if the pair was built from these very files and dependencies."""
    shared = [path for path in pair.source.parent.rglob("*.*") if path.is_file() and path.suffix != ".pyc"]
    inputs = [pair.source, Path(__file__), *sorted(path for path in shared if not marked(path, "GUILTY"))]
    inputs += [path for need in pair.needs if (path := CACHE / f"{need}.stamp").exists()]
    wanted, stamp = hashlib.sha256(b"".join(map(Path.read_bytes, inputs))).hexdigest(), pair.folder / "stamp"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(pair.folder, ignore_errors=True)
    pair.folder.mkdir(parents=True)
    {"java": build_java, "python": build_python, "dotnet": build_dotnet, "c": build_c}[pair.language](pair)
    stamp.write_text(wanted)


def command(pair: Pair) -> list[str]:
    if pair.language == "java":
        plain = ["-cp", class_path(pair), f"com.acme.{pair.source.stem}"]
        program = ["-jar", "target/service.jar"] if pair.setting("build") else plain
        unpacked = f"-Dorg.bytedeco.javacpp.cachedir={CACHE}/javacpp"  # or it fills the home folder
        return [jdk(pair, "java"), unpacked, *pair.setting("options").split(), *program]
    if pair.language == "python":
        return [str(CACHE / pair.needs[0] / "bin/python"), pair.source.name]
    if pair.language == "dotnet":
        return [str(CACHE / pair.needs[0] / "lib/dotnet/dotnet"), "app/Service.dll"]
    return ["./service"]


def environment(pair: Pair, twin: str) -> dict[str, str]:
    variables = djl_environment() if pair.language == "java" and "conda/torch" in pair.needs else dict(os.environ)
    variables.pop("PYTHONPATH", None)
    if pair.language == "dotnet":
        variables["LD_LIBRARY_PATH"] = ":".join(str(CACHE / need / "lib") for need in pair.needs[1:])
    return variables | QUIET | {"TWIN": twin, "MODELS": str(MODELS), "OMP_NUM_THREADS": "1"}
