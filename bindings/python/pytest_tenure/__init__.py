"""`pytest --tenure` fails each test that leaves an engine's objects alive. Without the option, this does nothing."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Generator

import pytest
from _pytest.runner import runtestprotocol

_RESTARTED = "TENURE_PYTEST"
_KEEPS = "tenure_keeps"
_MARK = pytest.StashKey[int]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--tenure", action="store_true", help="fail each test that leaves an engine's objects alive")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """The agent must be there before an engine loads, so the command starts again under `tenure run`."""
    if not config.getoption("tenure"):
        return None
    from tenure import _checks, _library

    if _checks.mark():
        return None
    if _RESTARTED in os.environ or list(config.invocation_params.args) != sys.argv[1:]:
        raise pytest.UsageError(_checks.BLIND)
    if capture := config.pluginmanager.get_plugin("capturemanager"):  # it has taken standard input
        capture.stop_global_capturing()
    with tempfile.TemporaryDirectory(prefix="tenure-") as folder:
        watch = [os.path.join(_library.FOLDER, "bin", "tenure"), "run", "--quiet", "--holders", "never", "-o", folder]
        with subprocess.Popen(
            [*watch, "--", sys.executable, *sys.orig_argv[1:]], env=os.environ | {_RESTARTED: "1"}
        ) as tests:
            try:
                return tests.wait()
            except KeyboardInterrupt:  # the tests have it too, and print their summary
                return tests.wait()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{_KEEPS}: this test may leave an engine's objects alive, as in a cache")
    if config.getoption("tenure"):
        config.pluginmanager.register(_Checker(), "tenure-checker")


class _Checker:
    def __init__(self) -> None:
        from tenure import _checks

        self._checks = _checks

    # What fixtures have made before the test is theirs.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, None]:
        item.stash[_MARK] = self._checks.mark()
        yield

    # pytest keeps a test's arguments until its teardown has ended, so the reports wait for that.
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        is_checked = _MARK in item.stash and all(report.passed for report in reports)
        if is_checked and not item.get_closest_marker(_KEEPS) and (alive := self._checks.left_alive(item.stash[_MARK])):
            call = next(report for report in reports if report.when == "call")
            call.outcome = "failed"
            way_out = f"If they are meant to stay, as in a bounded cache, mark the test with @pytest.mark.{_KEEPS}."
            call.longrepr = f"tenure: the test left these alive:\n{alive}\n{way_out}"
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True
