"""tenure serve, with the real Prometheus, promtool and pprof."""

import fcntl
import http.client
import json
import re
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from made_recordings import FIGURE, MIB, Series, hostile, leak, service, steady
from support import CACHE, ROOT, TENURE, tenure
from viewing import ENVIRONMENT, EXAMPLE, eventually, run_examples, running, served

TOOLS = CACHE / "prometheus" / "usr" / "bin"


def fetch(address, path, method="GET", **headers):
    connection = http.client.HTTPConnection(address, timeout=30)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode(errors="replace")


def promtool(*arguments, **options):
    result = subprocess.run([TOOLS / "promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def checked(text):
    promtool("check", "metrics", input=text)
    return {name: float(value) for name, value in re.findall(r"^tenure_(.*) (\S+)$", text, re.M)}


def metrics(*recordings):
    return checked(tenure("report", *recordings, "--format", "prometheus").stdout)


def pprof(folder, *arguments):
    """The flat amount and the name of each row."""
    environment = {**ENVIRONMENT, "PPROF_TMPDIR": str(folder)}
    text = subprocess.check_output(["go", "tool", "pprof", "-top", "-unit=MB", *arguments], env=environment, text=True)
    return re.findall(r"^ *([\d.]+)(?:MB)? .*% +(\S.*)$", text, re.M)


def test_prometheus_alerts_on_the_leaking_worker_alone_and_the_manuals_examples_run(tmp_path):
    with ExitStack() as stack:
        workers = {}
        for name, documented, options in (("worker-1", "7368", ["--leak"]), ("worker-2", "7369", [])):
            program = [sys.executable, EXAMPLE / "worker.py", "--seconds", 90, *options]
            stack.enter_context(running(TENURE, "run", "-o", tmp_path / name, "--", *program))
            eventually(lambda name=name: tenure("report", tmp_path / name).returncode == 0)
            workers[f"127.0.0.1:{documented}"] = stack.enter_context(served(tmp_path / name))
        leaking, clean = workers.values()

        # The example as it stands, but for its ports and its patience.
        for name in ("prometheus.yml", "alerts.yml"):
            text = re.sub(r"(_interval|for): \w+", r"\1: 1s", (EXAMPLE / name).read_text())
            (tmp_path / name).write_text(re.sub(r"127\.0\.0\.1:\d+", lambda found: workers[found[0]], text))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
        stack.enter_context(running(TOOLS / "prometheus", *options, "--log.level=error", cwd=tmp_path))

        def query(expression):
            try:
                status, body = fetch(address, f"/api/v1/query?query={expression}")
            except ConnectionRefusedError:
                return []
            return [row["metric"] for row in json.loads(body)["data"]["result"]] if status == 200 else []

        eventually(lambda: len(query("tenure_verdict{verdict!='too-short'}==1")) == 2)
        eventually(lambda: query("ALERTS{alertstate='firing'}"))
        alerts = {(row["alertname"], row["instance"], row["type"]) for row in query("last_over_time(ALERTS[1h])")}
        assert alerts == {("TenureLeak", leaking, "malloc")}
        assert checked(fetch(clean, "/metrics")[1])['verdict{verdict="steady"}'] == 1
        assert pprof(tmp_path, f"http://{leaking}/debug/pprof/heap")[0][1] == "rerank"
        assert run_examples("monitor.md", tmp_path, workers) >= 4


def test_each_example_rule_fires_when_it_should(tmp_path):
    promtool("check", "config", EXAMPLE / "prometheus.yml")
    inputs = {
        'tenure_leak_sites{instance="leaks"}': "1x20",
        'tenure_leak_sites{instance="warms up"}': "1x5 stale",
        'tenure_findings{instance="crashes",kind="double-release"}': "1x20",
        'tenure_findings{instance="idles",kind="engine-cache"}': "1x20",
        'tenure_memory_bytes{instance="full",space="cuda:0",part="engine_objects"}': "50x20",
        'tenure_memory_bytes{instance="full",space="cuda:0",part="unexplained"}': "49x20",
        'tenure_capacity_bytes{instance="full",space="cuda:0"}': "100x20",
        'tenure_memory_bytes{instance="roomy",space="cuda:0",part="engine_objects"}': "50x20",
        'tenure_capacity_bytes{instance="roomy",space="cuda:0"}': "100x20",
        'tenure_last_sample_timestamp_seconds{instance="ended"}': "0x20",
        'tenure_last_sample_timestamp_seconds{instance="runs"}': "0+60x20",
    }
    firing = {"Leak": "leaks", "Fault": "crashes", "DeviceNearlyFull": "full", "RecordingStopped": "ended"}
    samples = [{"labels": f'{{alertname="Tenure{a}",instance="{i}"}}', "value": 1} for a, i in firing.items()]
    expression = 'sum by (alertname, instance) (ALERTS{alertstate="firing"})'
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": values} for series, values in inputs.items()],
        "promql_expr_test": [{"expr": expression, "eval_time": "15m", "exp_samples": samples}],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(EXAMPLE / "alerts.yml")], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_metrics_have_the_reports_figures_and_are_all_in_the_manual(tmp_path):
    device = Series("device used", lambda _: (0, 300 * MIB, 0, 0, 0, 0, 1000 * MIB), subject=FIGURE, space="cuda:0")
    room = Series("room", lambda at: (0, int((500 - 10 * at) * MIB), 0, 0, 0, 0, 1000 * MIB), subject=FIGURE)
    values = metrics(service(leak(), steady(), device, room).save(tmp_path))
    assert values['seconds_to_limit{bound="least"}'] < 40 < values['seconds_to_limit{bound="most"}'] < 50
    labels = '{type="OrtValue",space="host"}'
    assert [values[name + labels] for name in ("leak_sites", "leak_bytes", "live_objects")] == [1, 100 * MIB, 101]
    assert values["leak_bytes_per_second" + labels] == pytest.approx(10 * MIB, rel=0.01)
    assert values["resident_bytes"] == sum(v for k, v in values.items() if k.startswith('memory_bytes{space="host"'))
    assert values['capacity_bytes{space="cuda:0"}'] == 1000 * MIB
    first_cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "monitor.md").read_text(), re.M)
    documented = re.findall(r"\w+", " ".join(first_cells))
    # A recording with models has more, which test_models.py checks.
    assert {name for name in documented if not name.startswith("model")} == {name.split("{")[0] for name in values}


def test_labels_are_bounded_and_stay_text(tmp_path):
    def counted(types):
        series = [Series(f"type{n}", leak().at, [(f"f{n}", "app.py", 1)], space=f"cuda:{n}") for n in range(types)]
        values = metrics(service(*series).save(tmp_path / str(types)))
        assert sum(value for name, value in values.items() if name.startswith("leak_bytes{")) == types * 100 * MIB
        return len(values)

    assert counted(60) == counted(200) < 400
    assert any("\\\\x1b[31m" in name for name in metrics(hostile(tmp_path / "hostile")))


def test_pprof_ranks_the_users_functions(tmp_path):
    library = Series("OrtValue", leak().at, [("run", "/site-packages/onnxruntime/capi.py", 1), *leak().stack])
    recordings = [service(library, steady(size=700 * MIB), pid=pid).save(tmp_path / str(pid)) for pid in (1, 2)]
    profile = tmp_path / "heap.pb.gz"
    assert tenure("report", *recordings, "--format", "pprof", "-o", profile).returncode == 0
    assert pprof(tmp_path, profile)[0] == ("200", "rerank")
    assert pprof(tmp_path, "-sample_index=inuse_space", profile)[:2] == [("1400", "load"), ("200", "rerank")]
    assert pprof(tmp_path, "-lines", "-tagfocus=pid=^2$", profile) == [
        ("100", "rerank app.py:11"),
        ("0", "handle app.py:40"),
        ("0", "main app.py:50"),
    ]
    assert tenure("report", service(steady()).save(tmp_path / "clean"), "--format=pprof", "-o", profile).returncode == 0
    assert pprof(tmp_path, profile)[0] == ("40", "load")


def test_the_server_is_read_only_and_serves_nothing_else(tmp_path):
    recording = service(leak()).save(tmp_path / "recording")
    with served(recording) as address:
        host, port = address.split(":")
        assert host == "127.0.0.1"
        with socket.create_connection((host, int(port))) as stalled:
            stalled.sendall(b"GET / HT")
            assert fetch(address, "/")[1].startswith("<!doctype html>")
        assert fetch(address, "/metrics?seconds=1", "HEAD") == (200, "")
        for name in ("localhost", "LOCALHOST:9", "[::1]:80", "127.0.0.1"):
            assert fetch(address, "/metrics", Host=name)[0] == 200
        for name in ("other.example", "localhost.example", "127.0.0.1.example:80", ""):
            assert fetch(address, "/metrics", Host=name)[0] == 403
        for path in ("/4711.tenure", "/../recording/4711.tenure", str(recording / "4711.tenure"), "/metrics/"):
            assert fetch(address, path)[0] == 404
        for method in ("POST", "PUT", "DELETE"):
            assert fetch(address, "/", method)[0] == 405
        assert fetch(address, "/", Long="x" * 33_000)[0] in (400, 413)

        for options, cause in ((["--port", port], "in use"), (["--port", 70000], "65535"), (["--bind", "a b"], "IP")):
            result = tenure("serve", recording, *options)
            assert result.returncode == 2 and cause in result.stderr

        recording.rename(tmp_path / "moved")
        eventually(lambda: fetch(address, "/metrics")[0] == 503)
        (tmp_path / "moved").rename(recording)
        assert fetch(address, "/metrics")[0] == 200


def test_the_server_quotes_source_from_the_folders_that_it_is_given(tmp_path):
    (tmp_path / "app.py").write_text("quoted line\n" * 20)
    recording = service(leak(file="/built/elsewhere/app.py")).save(tmp_path / "recording")
    source = ["--source", str(tmp_path)]
    for options, quotes in (([], False), (source, True), ([*source, "--no-source"], False)):
        with served(recording, *options) as address:
            assert ["quoted line" in fetch(address, path)[1] for path in ("/", "/page.json")] == [quotes] * 2
    for options, cause in ((["--source", "absent"], "not a folder"), ([*source, "--bind", "web-1"], "read the code")):
        result = tenure("serve", recording, "--port=0", *options)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_the_pages_data_is_sent_again_only_when_it_has_changed(tmp_path):
    with served(service(leak()).save(tmp_path)) as address:
        connection = http.client.HTTPConnection(address, timeout=30)
        connection.request("HEAD", "/page.json")
        known = {"If-None-Match": connection.getresponse().getheader("ETag")}
        assert fetch(address, "/page.json", **known) == (304, "")
        service(steady(), pid=2).save(tmp_path)
        eventually(lambda: '"pid":2' in fetch(address, "/page.json", **known)[1])


def test_metrics_are_served_while_twenty_clients_wait_for_the_page(tmp_path):
    source = tmp_path / "app.py"
    source.write_text("quoted line\n" * 20)
    with served(service(leak(file=str(source))).save(tmp_path / "recording")) as address, source.open() as leased:
        # The page quotes this file, and a lease holds up whoever opens it. Its signal is one that is ignored.
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        clients = [http.client.HTTPConnection(address, timeout=30) for _ in range(25)]
        for client in clients:
            client.request("GET", "/")
        eventually(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
        for impatient in clients[20:]:
            impatient.close()
        assert 'tenure_verdict{verdict="leak"} 1' in fetch(address, "/metrics")[1]
        assert select.select([client.sock for client in clients[:20]], [], [], 0)[0] == []
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        assert all(b"quoted line" in client.getresponse().read() for client in clients[:20])
        assert fetch(address, "/")[0] == 200
