"""Each allocation of tenure's own fails in turn, and the host's result stays the same.

With an engine that takes minutes, so only a spread of them is tried unless TENURE_TORTURE is set.
"""

import os
import shutil
import subprocess

import pytest
from support import PROGRAMS, tenure
from tiny_llama import write_tiny_llama

FOR_GOOD = 10**9
MOST_WITH_ENGINE = FOR_GOOD if "TENURE_TORTURE" in os.environ else 40


class Host:
    """It runs with the variables that `tenure run` would set, which spares a report for each run."""

    def __init__(self, folder, command, options):
        self.folder, self.command = folder, command
        listed = tenure("run", "-o", folder / "unused", *options, "--", "env", "-0").stdout
        self.variables = dict(entry.split("=", 1) for entry in listed.split("\0")[:-1])
        self.variables |= {"TENURE_RECORD": str(folder / "recording"), "TENURE_LAUNCHER": str(os.getpid())}
        self.variables["LD_PRELOAD"] = f"{PROGRAMS}/libfailing_allocations.so:{self.variables['LD_PRELOAD']}"
        self.variables |= {"TENURE_INTERVAL": "10s", "COUNT": str(folder / "count"), "GGML_VK_VISIBLE_DEVICES": ""}

    def run(self, failing):
        shutil.rmtree(self.folder / "recording", ignore_errors=True)
        variables = self.variables | {"FAIL": failing}
        return subprocess.run(self.command, env=variables, capture_output=True, text=True, timeout=60)

    def check(self, thread, most=FOR_GOOD):
        expected = self.run(f"{thread} 0 0")
        assert (expected.returncode, expected.stdout[-5:], expected.stderr) == (0, "done\n", "")
        count = int((self.folder / "count").read_text())
        noticed, harmed = 0, {}
        numbers = range(1, count + 1, 1 + count // most)
        for number in numbers:
            result = self.run(f"{thread} {number} {FOR_GOOD if thread == 'm' else number}")
            noticed += "tenure: " in result.stderr
            if (result.returncode, result.stdout) != (0, expected.stdout):
                harmed[number] = (result.returncode, result.stdout[-100:], result.stderr[-200:])
        print(f"{len(numbers)} of {count} allocations were tried, {noticed} of whose failures ended the watching")
        assert harmed == {}
        assert noticed > len(numbers) / 4 > 2


@pytest.mark.parametrize("thread", "htm", ids=["host", "tenure", "for-good"])
def test_a_program_with_no_engine(tmp_path, thread):
    Host(tmp_path, [PROGRAMS / "awkward", "ordinary_work"], ()).check(thread)


@pytest.mark.parametrize("options", [(), ("--guard", "--pool")], ids=["watch", "guard-pool"])
@pytest.mark.parametrize("thread", "hm", ids=["host", "for-good"])
@pytest.mark.parametrize("engine", ["onnxruntime", "llama"])
def test_a_request_to_an_engine(tmp_path, onnx_models, engine, thread, options):
    model = write_tiny_llama(tmp_path / "tiny.gguf") if engine == "llama" else onnx_models / "scale.onnx"
    Host(tmp_path, [PROGRAMS / f"brief_{engine}", model], options).check(thread, MOST_WITH_ENGINE)
