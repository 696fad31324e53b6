import re
import shutil
import subprocess
import zipfile

import dotnet_support as dotnet
import pytest
from support import BUILD, CACHE, MIB, ROOT, line_of, report, tenure
from tiny_llama import write_tiny_llama

TESTS = dotnet.BINDING / "Tenure.Tests"
EXAMPLES = ROOT / "examples/dotnet"
STORY = EXAMPLES / "llama/Program.cs"
LIBRARY = BUILD / "lib/libtenure.so.1"
SUITES = sorted(path.stem for path in TESTS.glob("*Tests.cs") if path.stem not in ("RecordingTests", "EngineTests"))


def run_suite(suite, runtime=dotnet.OLDEST, **variables):
    result = dotnet.run(dotnet.build(TESTS / "Tenure.Tests.csproj"), suite, runtime=runtime, variables=variables)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("runtime", [dotnet.OLDEST, dotnet.NEWEST])
@pytest.mark.parametrize("suite", SUITES)
def test_library(suite, runtime):
    scenarios, driver = ROOT / "tests/scenarios/lifetimes.txt", BUILD / "cuda-test-driver"
    run_suite(suite, runtime, SCENARIOS=str(scenarios), LD_LIBRARY_PATH=str(driver))


def test_a_recording_has_the_users_lines(tmp_path):
    run_suite("RecordingTests", RECORDING=str(tmp_path))
    source = TESTS / "RecordingTests.cs"
    assert sorted((finding["kind"], finding["site"]["line"]) for finding in report(tmp_path)["findings"]) == [
        ("held-after-close", line_of(source, "// the weights")),
        ("leak", line_of(source, "// the orphan")),
    ]


def run_story(folder, form):
    result = dotnet.run(
        dotnet.build(EXAMPLES / "llama/LlamaStory.csproj"),
        write_tiny_llama(folder / "tiny.gguf"),
        form,
        variables={"LD_LIBRARY_PATH": str(CACHE / "conda/llama/lib")},
    )
    print(result.stdout, result.stderr)
    for holder, marker in [
        ('ContextHandle "context"', "// the context"),
        ('MemoryStore "memory store"', "// the store"),
    ]:
        assert re.search(rf"retained by {holder}.*Program.cs:{line_of(STORY, marker)} ", result.stdout)
    rounds = re.findall(r"token (\d+), width 256, live (\d+), resident (\d+)", result.stdout)
    return result, [tuple(map(int, figures)) for figures in rounds]


def test_llama_weights_that_are_still_held_block_the_next_load(tmp_path):
    result, ((_, live, _),) = run_story(tmp_path, "faulty")
    assert result.returncode == 1
    assert live > 6 * MIB
    assert 'the budget of scope "models" refused' in result.stdout
    line = line_of(STORY, "// the weights")
    assert re.search(rf'Could be reclaimed:\n  ModelHandle "weights".*Program.cs:{line} ', result.stdout)


def test_llama_loads_again_once_the_holders_are_disposed(tmp_path):
    result, rounds = run_story(tmp_path, "fixed")
    assert result.returncode == 0
    tokens, live, resident = zip(*rounds, strict=True)
    assert (len(rounds), len(set(tokens)), set(live)) == (20, 1, {0})
    assert resident[-1] - resident[1] < 6 * MIB


@pytest.fixture
def guide():
    return dotnet.build(EXAMPLES / "guide/Guide.csproj")


def test_the_guide_shows_its_example_and_output(guide):
    page = (ROOT / "docs/dotnet.md").read_text()
    assert (EXAMPLES / "guide/Guide.cs").read_text() in page
    result = dotnet.run(guide)
    assert result.returncode == 0, result.stderr
    assert f"```text\n{result.stdout}```" in page
    (excerpt,) = re.findall(r"```csharp\n(.*?)```", page, re.DOTALL)[1:]
    assert all(line.strip() in STORY.read_text() for line in excerpt.splitlines())


@pytest.fixture
def bare_guide(guide, tmp_path):
    """The guide's program, deployed without the native library."""
    return shutil.copytree(guide.parent, tmp_path / "app", ignore=shutil.ignore_patterns("*.so")) / guide.name


def failure_of(program, **variables):
    result = dotnet.run(program, variables=variables)
    return re.search(r"Unhandled exception. System.DllNotFoundException: (.*)", result.stderr)[1]


def test_a_missing_library_says_what_to_do(bare_guide, guide):
    assert re.search(rf"not in {bare_guide.parent}.*set TENURE_LIBRARY", failure_of(bare_guide))
    assert re.search(r"TENURE_LIBRARY is /absent.so.*unset it", failure_of(guide, TENURE_LIBRARY="/absent.so"))
    assert "is not tenure's" in failure_of(guide, TENURE_LIBRARY="libm.so.6")
    assert dotnet.run(bare_guide, variables={"TENURE_LIBRARY": str(LIBRARY)}).returncode == 0


@pytest.mark.parametrize("variable", ["LD_PRELOAD", "TENURE_LIBRARY"])
def test_an_old_library_is_refused_with_both_paths(guide, tmp_path, variable):
    old = tmp_path / "old.so"
    compiler = ["cc", "-shared", "-fPIC", "-Wl,-soname,libtenure.so.1", "-o", old, "-xc", "-"]
    subprocess.run(compiler, input=b"int tenure_abi_level(void) { return 0; }", check=True)
    message = failure_of(guide, **{"TENURE_LIBRARY": str(LIBRARY), variable: str(old)})
    assert f"{old} is too old" in message
    assert str(guide.with_name("libtenure.so")) in message


def test_under_tenure_run_the_loaded_library_is_the_one(bare_guide, tmp_path):
    result = tenure("run", "-o", tmp_path / "recording", "--", *dotnet.command(bare_guide))
    assert result.returncode == 0, result.stderr
    assert 'retained by buffer "context"' in result.stdout


def test_a_new_project_runs_on_the_package_alone(guide, tmp_path):
    dotnet.sdk("pack", dotnet.BINDING / "Tenure/Tenure.csproj", "--no-build", "--output", tmp_path / "feed")
    (package,) = (tmp_path / "feed").glob("Tenure.*.nupkg")
    with zipfile.ZipFile(package) as archive:
        assert archive.read("runtimes/linux-x64/native/libtenure.so") == LIBRARY.read_bytes()
        assert {"lib/net6.0/Tenure.dll", "lib/net6.0/Tenure.xml"} <= set(archive.namelist())

    app = tmp_path / "app"
    app.mkdir()
    shutil.copy(EXAMPLES / "guide/Guide.cs", app)
    shutil.copy(dotnet.BINDING / "nuget.config", app)
    (app / "App.csproj").write_text(
        '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>'
        "<TargetFramework>net8.0</TargetFramework><ImplicitUsings>enable</ImplicitUsings><NuGetAudit>false</NuGetAudit>"
        '</PropertyGroup><ItemGroup><PackageReference Include="Tenure" Version="*" /></ItemGroup></Project>'
    )
    options = ["--source", package.parent, "--packages", tmp_path / "packages", "--output", app / "out"]
    dotnet.sdk("build", app, *options, version=dotnet.NEWEST)
    assert dotnet.run(app / "out/App.dll", runtime=dotnet.NEWEST).stdout == dotnet.run(guide).stdout != ""


def test_the_benchmark_builds():
    assert dotnet.build(ROOT / "bench/dotnet/Benchmark.csproj").exists()
