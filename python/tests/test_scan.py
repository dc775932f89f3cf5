"""Queries are local functions, which Dask serializes by value: its workers cannot import this module."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path

import dask
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, Security, get_worker, rpc
from support import SCRIPTS

import dexsmith
from dexsmith._scan.cluster import start_local_cluster

APP_COUNT = 12


@pytest.fixture
def apps(tmp_path, dex):
    (tmp_path / "apps").mkdir()
    paths = [tmp_path / "apps" / f"{number:02}.dex" for number in range(APP_COUNT)]
    for path in paths:
        path.write_bytes(dex)
    return list(map(str, paths))


@pytest.fixture(scope="module")
def client():
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        n_workers=1,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs=no_dashboard,
    ) as client:
        yield client
    dexsmith.set_threads(None)


def read_rows(directory):
    return sorted(pq.read_table(directory).to_pylist(), key=lambda row: row["app"])


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def test_example_query_finds_urls_and_credentials(app):
    found = {(row["kind"], row["value"], row["item"]) for row in dexsmith.queries.urls_and_credentials(app)}
    assert found == {
        ("url", "https://example.com/home", "Lcom/example/Gate;->HOME:Ljava/lang/String;"),
        ("url", "https://example.com/api?v=1", "Lcom/example/Gate;->run()V"),
        ("aws-access-key", "AKIAIOSFODNN7EXAMPLE", "Lcom/example/ads/Banner;->key()Ljava/lang/String;"),
    }


def test_malformed_app_in_directory_becomes_error_row(tmp_path, apps, dex, client, capsys):
    (tmp_path / "apps/malformed.APK").write_bytes(b"PK\3\4 and no more")
    (tmp_path / "apps/notes.txt").write_text("not an app")
    (tmp_path / "apps/e3b0c442").write_bytes(dex)
    report = dexsmith.scan(tmp_path / "apps", {"string": "token"}, tmp_path / "out", scheduler=client)
    assert dict(report) == {"apps": APP_COUNT + 2, "failed": 1, "skipped": 0, "rows": APP_COUNT + 2}
    *valid, extensionless, malformed = read_rows(tmp_path / "out")
    assert {(row["item"], row["error"]) for row in [*valid, extensionless]} == {
        ("Lcom/example/Gate;->run()V", None)
    }
    assert malformed["error"].startswith("InputError: ")
    assert f"{APP_COUNT + 2}/{APP_COUNT + 2}" in capsys.readouterr().err


def test_resumes_with_remaining_apps(tmp_path, apps, client):
    def query(app):
        number = int(Path(app.name).stem)
        if number >= 4:
            yield {"number": number, "method": app.get_method("*->run"), "text": "\ud800"}

    out = tmp_path / "out"
    assert dexsmith.scan(str(tmp_path / "apps/0[0-3].dex"), query, out, scheduler=client).rows == 0
    assert dexsmith.scan(apps + apps, query, out, scheduler=client).skipped == 4
    assert dexsmith.scan(apps, query, out, scheduler=client).apps == 0
    assert [(row["number"], row["text"]) for row in read_rows(out)] == [
        (n, r"\ud800") for n in range(4, APP_COUNT)
    ]
    with pytest.raises(dexsmith.RefusedError, match="another directory"):
        dexsmith.scan(apps, {"string": "x"}, out, scheduler=client)


def test_distinguishes_queries_with_same_name(tmp_path, apps, client):
    def build_row(app, value):
        return {"value": value}

    def create_closure(value):
        return lambda app: build_row(app, value)

    pairs = [
        [partial(build_row, value=1), partial(build_row, value=2)],
        [lambda _: {"a": 1}, lambda _: {"a": 2}],
    ]

    def wrap_query(query):
        return lambda app, *, inner=query: inner(app)

    pairs += [
        [create_closure(1), create_closure(2)],
        [wrap_query(create_closure(1)), wrap_query(create_closure(2))],
    ]
    for number, (first, second) in enumerate(pairs):
        out = tmp_path / str(number)
        assert [dexsmith.scan(apps[:1], first, out, scheduler=client).apps for _ in range(2)] == [1, 0]
        with pytest.raises(dexsmith.RefusedError, match="another directory"):
            dexsmith.scan(apps[:1], second, out, scheduler=client)


def test_unserializable_row_becomes_error_row(tmp_path, apps, client):
    def query(app):
        return [{"n": 1}, {"n": object()}, {"app": 1}, [3]][int(Path(app.name).stem)]

    assert dexsmith.scan(apps[:5], query, tmp_path / "out", scheduler=client).failed == 4
    assert [row["n"] for row in read_rows(tmp_path / "out")] == [1, None, None, None, None]


NOON = datetime(2020, 1, 2, 12)
NOON_UTC = NOON.replace(tzinfo=timezone.utc)
MIXED_COLUMNS = {
    "decimal": ([7, Decimal("0.25"), Decimal("1E+3")], [7, Decimal("0.25"), 1000]),
    "float": ([Decimal("0.5"), 2**60, 0.25], [0.5, 2.0**60, 0.25]),
    "large": ([-1, 2**64, 10**50], [-1, 2**64, 10**50]),
    "huge": ([1, 10**80, Decimal("NaN")], ["1", str(10**80), "NaN"]),
    "text": ([1, True, "a"], ["1", "True", "a"]),
    "bytes": ([b"\xff", "a", None], [r"\xff", "a", None]),
    "date": ([NOON.date(), NOON, NOON_UTC], ["2020-01-02", str(NOON), str(NOON_UTC)]),
    "zone": ([NOON_UTC, NOON_UTC.astimezone(timezone(timedelta(hours=1))), None], [NOON_UTC, NOON_UTC, None]),
    "list": ([[], [1], (Decimal("0.5"),)], [[], [1], [Decimal("0.5")]]),
    "struct": (
        [{"a": 1}, {"a": "x"}, {"b": [2]}],
        [{"a": "1", "b": None}, {"a": "x", "b": None}, {"a": None, "b": [2]}],
    ),
    "empty": ([{}, 5, None], [None, 5, None]),
    "container": ([[1], {"a": "é"}, 3], ["[1]", '{"a": "é"}', "3"]),
}


@pytest.mark.parametrize("layout", ["one app", "one scan", "resumed scans"])
def test_mixed_column_types_lose_no_row(tmp_path, apps, client, layout):
    rows = [{name: values[index] for name, (values, _) in MIXED_COLUMNS.items()} for index in range(3)]

    def query(app):
        return rows if layout == "one app" else rows[int(Path(app.name).stem)]

    for app_count in {"one app": [1], "one scan": [3], "resumed scans": [1, 2, 3]}[layout]:
        assert dexsmith.scan(apps[:app_count], query, tmp_path / "out", scheduler=client).failed == 0
    actual = read_rows(tmp_path / "out")
    for name, (_, expected) in MIXED_COLUMNS.items():
        assert [row[name] for row in actual] == expected, name


def test_resumes_output_of_version_0_1(tmp_path, apps, client):
    """Version 0.1.0 stored Arrow's inferred types, and the query and the apps in the footer."""
    old_row = {"app": apps[0], "error": None, "item": "La;->b()V", "address": 1, "names": ["a"]}
    footer = json.dumps({"query": "find {'string': 'token'}", "apps": apps[:2]})
    rows = pa.Table.from_pylist([old_row]).set_column(1, "error", pa.nulls(1, pa.string()))
    (tmp_path / "out").mkdir()
    pq.write_table(
        rows.replace_schema_metadata({"dexsmith.scan": footer}), tmp_path / "out/part-000000-0.parquet"
    )
    assert dexsmith.scan(apps[:3], {"string": "token"}, tmp_path / "out", scheduler=client).skipped == 2
    first, second = read_rows(tmp_path / "out")
    assert first == dict.fromkeys(second) | old_row
    assert (second["app"], second["kind"]) == (apps[2], "code")


def test_timeout_on_existing_cluster_stops_query(tmp_path, apps, client):
    def query(app):
        try:
            while app.name.endswith("01.dex"):
                time.sleep(0.02)
        finally:
            (tmp_path / Path(app.name).stem).touch()
        return {"worker": get_worker().address}

    assert dexsmith.scan(apps[:3], query, tmp_path / "out", scheduler=client, timeout=3).failed == 1
    errors = [row["error"] for row in read_rows(tmp_path / "out")]
    assert errors == [None, "TimeoutError: the query exceeded the timeout of 3 seconds", None]
    wait_until((tmp_path / "01").exists)


def test_timeout_on_local_cluster_stops_native_code(tmp_path, apps):
    def query(app):
        if app.name.endswith("01.dex"):
            # This takes exponential time, and never releases the GIL.
            re.match("(a+)+b", "a" * 99)
        return {"pause": dask.config.get("distributed.worker.memory.pause")}

    assert dexsmith.scan(apps[:6], query, tmp_path / "out", workers=1, timeout=3).failed == 1
    rows = read_rows(tmp_path / "out")
    assert rows.pop(1)["error"] == "TimeoutError: the query exceeded the timeout of 3 seconds"
    assert [row["pause"] for row in rows] == [False] * 5


def test_local_worker_may_use_all_memory_and_never_pauses(tmp_path, apps, monkeypatch):
    machine_memory = 1 << 30
    monkeypatch.setattr("dexsmith._scan.cluster.MEMORY_LIMIT", machine_memory)

    def query(app):
        worker, process = get_worker(), psutil.Process()
        # The allocation stays for the life of the worker, above Dask's default threshold for a pause.
        if app.name.endswith("00.dex"):
            worker.leaked = b"x" * (int(0.85 * machine_memory) - process.memory_info().rss)
            time.sleep(1)
        return {"status": worker.status.name}

    assert dexsmith.scan(apps[:4], query, tmp_path / "out", workers=2).failed == 0
    assert {row["status"] for row in read_rows(tmp_path / "out")} == {"running"}


def test_local_cluster_accepts_only_its_own_client(tmp_path):
    async def request_identity(address, security):
        async with rpc(address, connection_args=security.get_connection_args("client"), timeout=2) as server:
            return await server.identity()

    with start_local_cluster(1, tmp_path) as client:
        scheduler, [nanny] = client.cluster.scheduler, client.cluster.workers.values()
        assert Path(nanny.local_directory).is_relative_to(tmp_path)
        # This client trusts the cluster's certificate, but has another one itself.
        other = Security.temporary()
        other.tls_ca_file = client.security.tls_ca_file
        for address in [scheduler.address, nanny.address, nanny.worker_address]:
            assert client.sync(request_identity, address, client.security)
            for attempt in [(address, other), (address.replace("tls:", "tcp:"), Security())]:
                with pytest.raises(OSError):  # noqa: PT011 - the message depends on the TLS version
                    client.sync(request_identity, *attempt)
        http_ports = [scheduler.http_server.port]
        http_ports += client.run(lambda dask_worker: dask_worker.http_server.port).values()
        for port in http_ports:
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", "/health")
                assert connection.getresponse().status == HTTPStatus.NOT_FOUND


def test_invalid_arguments_raise(tmp_path, apps, client):
    with pytest.raises(dexsmith.SourceError, match="regular expression"):
        dexsmith.scan(apps, {"regex": "("}, tmp_path / "out", scheduler=client)
    for timeout in [0, -1, float("inf"), float("nan")]:
        with pytest.raises(ValueError, match="timeout"):
            dexsmith.scan(apps, {"string": "x"}, tmp_path / "out", timeout=timeout)
    with pytest.raises(FileNotFoundError):
        dexsmith.scan(tmp_path / "*.apk", {"string": "x"}, tmp_path / "out", scheduler=client)


SCRIPT = """
import os, pathlib, time, dexsmith, dexsmith._scan.store
dexsmith._scan.store.FLUSH_SECONDS = 0

def query(app):
    while app.name.endswith("06.dex") and pathlib.Path("blocked").exists():
        time.sleep(0.02)
    if app.name.endswith("09.dex") and not pathlib.Path("blocked").exists():
        os._exit(1)
    return {"classes": len(list(app.classes()))}

print(dexsmith.scan("apps", query, "out", workers=1).skipped)
"""


def test_local_scan_listens_on_loopback_and_survives_kills_and_crashes(tmp_path, apps):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "blocked").touch()
    run = [sys.executable, "script.py"]
    with psutil.Popen(run, cwd=tmp_path) as first:
        try:
            wait_until(lambda: first.poll() is not None or any(tmp_path.glob("out/*.parquet")))
            sockets = [
                sock for process in [first, *first.children(True)] for sock in process.net_connections()
            ]
            assert {sock.laddr.ip for sock in sockets if sock.status == "LISTEN"} == {"127.0.0.1"}
            with pytest.raises(dexsmith.RefusedError, match="another scan"):
                dexsmith.scan(apps, {"string": "x"}, tmp_path / "out")
        finally:
            for process in [first, *first.children(True)]:
                process.kill()
    (tmp_path / "blocked").unlink()
    fewer_retries = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    assert 0 < int(subprocess.check_output(run, cwd=tmp_path, env=fewer_retries)) < APP_COUNT
    rows = read_rows(tmp_path / "out")
    assert [row["app"] for row in rows] == apps
    assert [row["app"] for row in rows if row["error"]] == [apps[9]]


def test_cluster_scan_survives_worker_loss(tmp_path, apps):
    def query(app):
        (tmp_path / f"busy-{os.getpid()}").touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.02)
        return {"worker": os.getpid()}

    with ThreadPoolExecutor() as threads, ExitStack() as cleanup:

        def start_dask(*args):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = cleanup.enter_context(subprocess.Popen([SCRIPTS / "dask", *args, *local], cwd=tmp_path))
            cleanup.callback(process.kill)
            return process

        scheduler_file = tmp_path / "scheduler.json"
        start_dask("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        killed_worker, other_worker = (
            start_dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)
        )
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2)
        scan = threads.submit(dexsmith.scan, apps, query, tmp_path / "out", scheduler=address)
        wait_until(lambda: scan.done() or (tmp_path / f"busy-{killed_worker.pid}").exists())
        killed_worker.kill()
        killed_worker.wait()
        (tmp_path / "go").touch()
        assert scan.result().failed == 0
    assert [(row["app"], row["worker"]) for row in read_rows(tmp_path / "out")] == [
        (path, other_worker.pid) for path in apps
    ]
