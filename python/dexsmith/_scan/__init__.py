"""The `scan` function. Dask and Arrow are optional and slow to import, so the first call imports them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

from .._native import App
from ..records import Scanned

if TYPE_CHECKING:
    from distributed import Client

AnyPath: TypeAlias = str | PathLike[str]
Row: TypeAlias = Mapping[str, Any]
Query: TypeAlias = Callable[[App], Iterable[Row] | Row | None]


def scan(
    apps: AnyPath | Iterable[AnyPath],
    query: Query | Mapping[str, Any],
    output: AnyPath,
    *,
    scheduler: str | Client | None = None,
    workers: int | None = None,
    timeout: float | None = 600,
    progress: bool = True,
) -> Scanned:
    """Runs `query` on many apps, and writes its rows to the directory `output` as Parquet.

    `apps` is a directory, a glob, or a list of paths. `query` is a dict of the filters of `App.find`, or a
    function that takes an `App` and returns a row or yields rows, as dicts. Each row gains the columns
    `app` and `error`. An app that fails becomes one row with its error. If `output` contains a partial
    result of the same scan, only the remaining apps are read.

    `scheduler` is a Dask scheduler's address, or a `Client`. Without one, the scan starts `workers`
    processes on this machine, by default one for each core.

    An app that takes more than `timeout` seconds becomes a row with a `TimeoutError`. `None` is no limit.
    """
    try:
        from . import driver
    except ModuleNotFoundError as missing:
        raise ImportError(f"scan needs {missing.name}: pip install 'dexsmith[scan]'") from missing
    return driver.run_scan(
        apps, query, output, scheduler=scheduler, workers=workers, timeout=timeout, progress=progress
    )
