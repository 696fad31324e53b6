"""Models on real engines beside a home-made LRU map, the cost of a warm lease, and replayed traces.

Each service takes `models|lru BUDGET TRACE MODEL...`. A line of the trace is one thread's requests, each as
`due:model:pause` in milliseconds: it runs the model, pauses, and runs it again. The service loads and drops one model,
prints "ready" and waits for a byte. At the end it prints its loads, failed requests, uses of an unloaded model and
tenure's own count of failures, and waits again.
"""

import argparse
import json
import os
import random
import re
import select
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import dotnet_support as dotnet
import tenant_models
from support import BUILD, CACHE, MIB, PROGRAMS
from watching import ORT_JARS, compile_java

HERE = Path(__file__).parent
MEGABYTES = [30, 21, 39, 27, 36, 24, 33, 42, 18, 30, 24, 36]
THREADS = 16
MEAN_GAP_MS = 3000
MOST_GROWTH = 1.1
MOST_CREEP = 0.05
LEAST_SWAPS = 1000
# A heap that is resident from the start, so that any growth is native.
JAVA = ["java", "-XX:+UseSerialGC", "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch"]
VARIABLES = {
    "PYTHONPATH": str(BUILD / "python"),
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_OFFLINE": "1",
}


@dataclass
class Service:
    title: str
    command: list[str]
    models: list[Path]
    variables: dict[str, str]

    @property
    def budget(self) -> int:
        return sum(map(tenant_models.size_of, self.models)) // 3


@dataclass
class Outcome:
    loads: int
    failures: int
    stale_uses: int
    faults: int
    peak: int
    quarters: list[float]


def write_trace(path: Path, seconds: float) -> int:
    """Zipf's law over the models, at random moments. Returns the number of requests."""
    generator = random.Random(1)
    weights = [1 / rank for rank in range(1, len(MEGABYTES) + 1)]
    lines = []
    for _ in range(THREADS):
        due, requests = generator.uniform(0, MEAN_GAP_MS), []
        while due < seconds * 1000:
            (model,) = generator.choices(range(len(weights)), weights)
            requests.append(f"{due:.0f}:{model}:{generator.randrange(600)}")
            due += generator.expovariate(1 / MEAN_GAP_MS)
        lines.append(requests)
    path.write_text("\n".join(map(" ".join, lines)))
    return sum(map(len, lines))


def figure(pid: int, name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def serve(service: Service, mode: str, trace: Path) -> Outcome:
    command = [*service.command, mode, str(service.budget), str(trace), *map(str, service.models)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | service.variables, bufsize=0
    ) as process:
        assert process.stdin and process.stdout and process.stdout.readline() == b"ready\n"
        # From here on the kernel's own high-water mark is the peak, so none falls between two samples.
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        before, samples = figure(process.pid, "VmRSS"), []
        process.stdin.write(b"\n")
        while not select.select([process.stdout], [], [], 0.2)[0]:
            samples.append(figure(process.pid, "VmRSS") - before)
        loads, failures, stale_uses, faults = map(int, process.stdout.readline().split())
        peak = max(figure(process.pid, "VmHWM") - before, *samples)
    quarters = [statistics.mean(samples[len(samples) * at // 4 : len(samples) * (at + 1) // 4]) for at in range(4)]
    return Outcome(loads, failures, stale_uses, faults, peak, quarters)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def describe(service: Service, mode: str, outcome: Outcome) -> str:
    growth, creep = outcome.peak / service.budget, (outcome.quarters[3] - outcome.quarters[1]) / service.budget
    means = " ".join(f"{one / MIB:.0f}" for one in outcome.quarters)
    text = (
        f"  {mode:6} {outcome.loads:5} loads, {outcome.failures} failed requests, {outcome.stale_uses} uses of an "
        f"unloaded model, peak growth {growth:.2f}x the budget, mean by quarter {means} MiB"
    )
    if mode == "lru":
        return text
    return (
        f"{text}\n         no failure: {verdict(not outcome.failures and not outcome.stale_uses)}; "
        f"within {MOST_GROWTH}x: {verdict(growth <= MOST_GROWTH)}; "
        f"no creep over {LEAST_SWAPS} swaps: {verdict(creep <= MOST_CREEP and outcome.loads >= LEAST_SWAPS)}; "
        f"unloads that failed their check: {outcome.faults - outcome.failures}"
    )


def measure_costs(java: list[str], assembly: Path) -> list[str]:
    found = json.loads(subprocess.check_output([PROGRAMS / "bench-models"]))
    lines = [
        f"A warm lease in C: {found['warm']} ns, target 100: {verdict(found['warm'] < 100)}. "
        f"A counted map under a mutex: {found['peer']} ns"
    ]
    commands = {"Java": java} | {
        f".NET {one}": dotnet.command(assembly, runtime=one) for one in (dotnet.OLDEST, dotnet.NEWEST)
    }
    for title, command in commands.items():
        time = float(subprocess.check_output([*command, "warm"]))
        lines.append(f"A warm lease from {title}: {time:.0f} ns, target 1000: {verdict(time < 1000)}")
    lines.append("Time spent reloading, as a share of plain LRU's, on ten traces of each kind:")
    for title, ratios in found["traces"].items():
        lines.append(
            f"  {title:26} median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}: {verdict(max(ratios) <= 1)}"
        )
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="some of: costs, java, dotnet, python")
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    parts = options.parts or ["costs", "java", "dotnet", "python"]
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder = Path(name)
        java = [
            *JAVA,
            "-cp",
            compile_java(folder, HERE / "Serve.java", jars=f"{BUILD}/java/tenure.jar:{ORT_JARS}"),
            "Serve",
        ]
        assembly = dotnet.build(HERE / "dotnet/Serve.csproj")
        lines = measure_costs(java, assembly) if "costs" in parts else []
        for line in lines:
            print(line, flush=True)

        services = []
        if "java" in parts:
            services.append(
                Service("ONNX Runtime from Java", java, tenant_models.write_networks(folder, MEGABYTES), {})
            )
        if "dotnet" in parts:
            command, engine = (
                dotnet.command(assembly, runtime=dotnet.NEWEST),
                {"LD_LIBRARY_PATH": str(CACHE / "conda/llama/lib")},
            )
            services.append(
                Service("llama.cpp from C#", command, tenant_models.write_llamas(folder, MEGABYTES), engine)
            )
        if "python" in parts:
            command = [str(tenant_models.ENCODER_PYTHON), str(HERE / "serve.py")]
            services.append(
                Service(
                    "sentence-transformers from Python",
                    command,
                    tenant_models.write_encoders(folder, MEGABYTES),
                    VARIABLES,
                )
            )
        requests = write_trace(folder / "trace", options.seconds)
        with ThreadPoolExecutor(6) as pool:
            runs = [
                {mode: pool.submit(serve, service, mode, folder / "trace") for mode in ("models", "lru")}
                for service in services
            ]
        for service, outcomes in zip(services, runs, strict=True):
            results = [describe(service, mode, outcome.result()) for mode, outcome in outcomes.items()]
            print(
                f"{service.title}: {requests} requests, a budget of {service.budget / MIB:.0f} MiB", *results, sep="\n"
            )
            lines += results
    return int(any("MISSED" in line for line in lines))


if __name__ == "__main__":
    sys.exit(main())
