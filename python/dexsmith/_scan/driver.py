"""Submits the apps of a scan to Dask, and writes their rows to the store."""

from __future__ import annotations

import functools
import hashlib
import itertools
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType
from typing import Any, TypeAlias

import pyarrow as pa
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, as_completed
from tqdm.auto import tqdm

from .._native import assemble
from ..records import Scanned
from . import AnyPath, Query
from .cluster import start_local_cluster
from .inputs import find_apps
from .store import open_store
from .task import FindQuery, build_error_row, scan_app
from .timeouts import Timeout

# Tasks in flight per thread: enough to keep every worker busy, without submitting the whole list at once.
TASKS_PER_THREAD = 4
MIN_TIMEOUT = 0.001

Task: TypeAlias = Callable[[str], pa.Table]


def run_scan(
    apps: AnyPath | Iterable[AnyPath],
    query: Query | Mapping[str, Any],
    output: AnyPath,
    *,
    scheduler: str | Client | None,
    workers: int | None,
    timeout: float | None,
    progress: bool,
) -> Scanned:
    if workers is not None and (workers < 1 or scheduler is not None):
        raise ValueError("workers must be at least 1, and cannot be combined with scheduler")
    if timeout is not None and not MIN_TIMEOUT <= timeout <= threading.TIMEOUT_MAX:
        raise ValueError(f"timeout must be None or a finite number of seconds, at least {MIN_TIMEOUT}")
    if not callable(query):
        filters = dict(sorted(query.items()))
        # Validate the filters now. Otherwise an invalid filter would produce an error row for every app.
        assemble(".class LEmpty;\n.super Ljava/lang/Object;").find(**filters)
        query = FindQuery(filters)
    paths = find_apps(apps)
    with open_store(Path(output).expanduser(), _compute_query_id(query)) as store:
        remaining = [path for path in paths if path not in store.done]
        summary = Scanned(apps=0, failed=0, skipped=len(paths) - len(remaining), rows=0)
        if not remaining:
            return summary
        with (
            _connect(scheduler, min(workers or CPU_COUNT, len(remaining))) as (client, directory),
            tqdm(total=len(paths), initial=summary.skipped, unit="app", disable=not progress) as bar,
        ):
            app_timeout = None if timeout is None else Timeout(timeout, directory)
            task = functools.partial(scan_app, query=query, timeout=app_timeout)
            for path, app_rows in _run_with_retries(client, remaining, task):
                rows = store.add(path, app_rows)
                store.flush_if_due()
                summary.apps += 1
                summary.rows += len(rows)
                summary.failed += len(rows) - rows["error"].null_count
                bar.set_postfix(failed=summary.failed, refresh=False)
                bar.update()
        return summary


def _compute_query_id(query: Query) -> str:
    """Returns an ID for `query` that is stable across processes and edits to a named function's body."""
    if isinstance(query, functools.partial):
        arguments = f"{_stable_repr(query.args)} {_stable_repr(sorted(query.keywords.items()))}"
        return f"{_compute_query_id(query.func)} with {arguments}"
    if isinstance(query, FindQuery):
        return f"find {query.filters}"
    name = getattr(query, "__qualname__", type(query).__qualname__)
    state = _stable_repr(_collect_state(query), {id(query)})
    return name if state == "[]" else f"{name} {hashlib.sha256(state.encode()).hexdigest()[:8]}"


def _collect_state(query: object) -> list[object]:
    """Returns what distinguishes `query` besides its name: lambda code, defaults, cells and attributes."""
    function = getattr(query, "__func__", query)
    state: list[object] = list(getattr(getattr(query, "__self__", query), "__dict__", {}).items())
    if isinstance(function, FunctionType):
        state += [function.__code__] if function.__name__ == "<lambda>" else []
        state += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).items()]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                state.append(cell.cell_contents)
    return state


def _stable_repr(value: object, seen: Set[int] = frozenset()) -> str:
    """Returns a repr of `value` without memory addresses, and independent of set and dict order."""
    if id(value) in seen:
        return "..."
    to_repr = functools.partial(_stable_repr, seen=seen | {id(value)})
    match value:
        case set() | frozenset():
            return f"[{', '.join(sorted(map(to_repr, value)))}]"
        case dict():
            return f"[{', '.join(sorted(map(to_repr, value.items())))}]"
        case tuple() | list():
            return f"[{', '.join(map(to_repr, value))}]"
        case CodeType():
            return to_repr([value.co_code, value.co_consts, value.co_names])
        case FunctionType():
            return value.__qualname__ + to_repr(_collect_state(value))
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


@contextmanager
def _connect(scheduler: str | Client | None, worker_count: int) -> Iterator[tuple[Client, Path | None]]:
    """Yields a client, with a directory that is private to the cluster if the scan starts one."""
    if isinstance(scheduler, Client):
        yield scheduler, None
    elif scheduler is not None:
        with Client(scheduler, set_as_default=False) as client:
            yield client, None
    else:
        with (
            TemporaryDirectory(prefix="dexsmith-scan-", ignore_cleanup_errors=True) as directory,
            start_local_cluster(worker_count, Path(directory)) as client,
        ):
            yield client, Path(directory)


def _run_with_retries(client: Client, paths: list[str], task: Task) -> Iterator[tuple[str, pa.Table]]:
    """Dask attributes a worker crash to all of that worker's tasks, so each one is retried in isolation."""
    retry_paths = []
    for path, rows in _run_tasks(client, paths, task):
        if rows is None:
            retry_paths.append(path)
        else:
            yield path, rows
    for retry_path in retry_paths:
        for path, rows in _run_tasks(client, [retry_path], task):
            if rows is None:
                rows = build_error_row(path, "KilledWorker: each worker that read it died")
            yield path, rows


def _run_tasks(client: Client, paths: list[str], task: Task) -> Iterator[tuple[str, pa.Table | None]]:
    """Yields each path with its rows in completion order, or with `None` if Dask raised `KilledWorker`."""
    unsubmitted = iter(paths)
    running: dict[Future[pa.Table], str] = {}
    completed = as_completed(loop=client.loop)
    while True:
        # A cluster may grow or shrink.
        threads = max(1, client.scheduler_info(n_workers=0)["total_threads"])
        batch = list(itertools.islice(unsubmitted, max(0, TASKS_PER_THREAD * threads - len(running))))
        futures = client.map(task, batch, pure=False) if batch else []
        running.update(zip(futures, batch, strict=True))
        completed.update(futures)
        if not running:
            return
        ready = completed.next_batch()
        yield from zip(map(running.pop, ready), _gather_results(client, ready), strict=True)


def _gather_results(client: Client, futures: list[Future[pa.Table]]) -> list[pa.Table | None]:
    try:
        return list(client.gather(futures))
    except KilledWorker:
        return [None] if len(futures) == 1 else [_gather_results(client, [future])[0] for future in futures]
