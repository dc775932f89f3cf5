"""The task that a worker runs for one app."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from .. import _native
from .._errors import DexWarning
from ..records import Hit
from . import Query, Row
from .columns import build_column
from .timeouts import Timeout

RESERVED_COLUMNS = pa.schema({"app": pa.string(), "error": pa.string()})


@dataclass(frozen=True)
class FindQuery:
    """The filters of `App.find` as a query, with a row for each hit."""

    filters: dict[str, Any]

    def __call__(self, app: _native.App) -> Iterator[Row]:
        for match in app.find(**self.filters):
            for hit in match.hits or [Hit(address=None, text=None)]:
                yield {"item": match.item, "kind": match.kind, **hit}


def scan_app(path: str, query: Query, timeout: Timeout | None) -> pa.Table:
    """Returns the rows of `query` for the app at `path`, or one error row."""
    # Dask already runs one task per core.
    _native.set_threads(1)
    warnings.simplefilter("ignore", DexWarning)

    def run_query() -> pa.Table:
        result = query(_native.open(path))
        return _build_table(path, [result] if isinstance(result, Mapping) else list(result or ()))

    try:
        return timeout.run_task(path, run_query) if timeout else run_query()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Neither a panic nor sys.exit is an Exception.
        return build_error_row(path, f"{type(error).__name__}: {_format_error(error)}")


def _format_error(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "str() of the exception failed"


def build_error_row(path: str, error: str) -> pa.Table:
    return pa.table([build_column([path]), build_column([error])], schema=RESERVED_COLUMNS)


def _build_table(path: str, rows: list[Row]) -> pa.Table:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        raise TypeError("each row must be a dict, as in {'count': 3}")
    names = dict.fromkeys(name for row in rows for name in row)
    if names.keys() & RESERVED_COLUMNS.names:
        raise ValueError("the columns 'app' and 'error' are reserved")
    reserved = {
        "app": pa.repeat(build_column([path])[0], len(rows)),
        "error": pa.nulls(len(rows), pa.string()),
    }
    return pa.table(reserved | {name: build_column([row.get(name) for row in rows]) for name in names})
