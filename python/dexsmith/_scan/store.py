"""The output of a scan: a directory of Parquet files.

Each file's footer lists the apps that it covers, including apps without rows. Files are written
atomically, so an app is marked as done if and only if its rows are stored.
"""

import io
import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import locket
import pyarrow as pa
import pyarrow.parquet as pq

from .._errors import RefusedError
from .columns import cast_table, unify_schemas
from .task import RESERVED_COLUMNS, build_error_row

FOOTER_KEY = b"dexsmith.scan"
# A file is written when either threshold is reached. They bound memory use and the work lost in a crash.
FLUSH_SECONDS = 10
FLUSH_BYTES = 64 << 20


class Store:
    """Stores each app's rows. All files share one schema, so that any Parquet reader can concatenate them."""

    def __init__(self, directory: Path, query_name: str) -> None:
        self.done: set[str] = set()
        self._directory = directory
        self._query_name = query_name
        self._files = {path: self._load_footer(path) for path in sorted(directory.glob("*.parquet"))}
        self._schema = unify_schemas([RESERVED_COLUMNS, *self._files.values()])
        self._pending: dict[str, pa.Table] = {}
        self._pending_bytes = 0
        self._flushed_at = time.monotonic()

    def add(self, app: str, rows: pa.Table) -> pa.Table:
        """Adds and returns `rows`, or one error row if Parquet cannot store their types."""
        schema = unify_schemas([self._schema, rows.schema])
        try:
            if schema != self._schema:
                pq.write_table(schema.empty_table(), io.BytesIO())
        except pa.ArrowException as error:
            return self.add(app, build_error_row(app, f"Parquet cannot store its rows: {error}"))
        self._schema = schema
        self._pending[app] = rows
        self._pending_bytes += rows.nbytes
        return rows

    def flush_if_due(self) -> None:
        if self._pending_bytes >= FLUSH_BYTES or time.monotonic() - self._flushed_at >= FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        # Clear the buffer first: an interrupt may then cause a rescan of these apps, but never duplicates.
        pending, self._pending = self._pending, {}
        self._pending_bytes, self._flushed_at = 0, time.monotonic()
        if pending:
            rows = pa.concat_tables(cast_table(rows, self._schema) for rows in pending.values())
            footer = json.dumps({"query": self._query_name, "apps": list(pending)})
            self._write_file(
                self._directory / f"part-{len(self._files):06}-{uuid.uuid4().hex[:8]}.parquet", rows, footer
            )
        for path in [path for path, schema in self._files.items() if schema != self._schema]:
            with path.open("rb") as file:
                rows = pq.ParquetFile(file).read()
            self._write_file(path, cast_table(rows, self._schema), rows.schema.metadata[FOOTER_KEY])

    def _write_file(self, path: Path, rows: pa.Table, footer: str | bytes) -> None:
        # Parquet readers ignore a name that starts with a dot.
        partial = self._directory / ".partial"
        with partial.open("wb") as file:
            pq.write_table(rows.replace_schema_metadata({FOOTER_KEY: footer}), file, compression="zstd")
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        self._files[path] = self._schema

    def _load_footer(self, path: Path) -> pa.Schema:
        schema = pq.read_schema(path)
        footer = json.loads((schema.metadata or {}).get(FOOTER_KEY, "{}"))
        if footer.get("query") != self._query_name:
            other = footer.get("query", "something other than a scan")
            raise RefusedError(f"{path} was written by {other}; scan into another directory", file=str(path))
        self.done.update(footer["apps"])
        return schema.remove_metadata()


@contextmanager
def open_store(directory: Path, query_name: str) -> Iterator[Store]:
    """Locks `directory` against other scans, and flushes pending rows on exit, even after an exception."""
    directory.mkdir(parents=True, exist_ok=True)
    lock = locket.lock_file(str(directory.resolve() / ".lock"), timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        raise RefusedError(f"another scan is writing to {directory}", file=str(directory)) from None
    try:
        store = Store(directory, query_name)
        try:
            yield store
        finally:
            store.flush()
    finally:
        lock.release()
