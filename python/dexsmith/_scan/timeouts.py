"""Limits the time that a worker spends on one app."""

import contextvars
import ctypes
import faulthandler
import hashlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from distributed.utils import thread_state  # type: ignore[attr-defined]

T = TypeVar("T")


@dataclass(frozen=True)
class Timeout:
    """The time limit for each app. `marker_directory` is set only if the scan started the workers."""

    seconds: float
    marker_directory: Path | None = None

    def run_task(self, path: str, task: Callable[[], T]) -> T:
        """Returns the result of `task` for the app at `path`, or raises `TimeoutError`."""
        if self.marker_directory is None:
            return self._run_in_thread(task)
        marker_name = hashlib.sha256(os.fsencode(path)).hexdigest()
        return self._run_with_watchdog(task, self.marker_directory / marker_name)

    def _run_with_watchdog(self, task: Callable[[], T], marker: Path) -> T:
        """Ends the worker process at the timeout, even in native code that has not released the GIL.

        The watchdog first writes a traceback to `marker`. Dask then restarts the worker and retries the
        task, which finds the traceback.
        """
        with marker.open("ab") as file:
            if file.tell() > 0:
                raise self._create_error()
            faulthandler.dump_traceback_later(self.seconds, file=file, exit=True)
            try:
                return task()
            finally:
                faulthandler.cancel_dump_traceback_later()
                file.close()
                marker.unlink(missing_ok=True)

    def _run_in_thread(self, task: Callable[[], T]) -> T:
        """Keeps the worker, which may have other users. The task stops at its next Python statement."""
        result: Future[T] = Future()
        dask_state = dict(vars(thread_state))

        def run_and_set_result() -> None:
            # Dask's functions for tasks, such as `get_client`, read this state and the context variables.
            vars(thread_state).update(dask_state)
            try:
                result.set_result(task())
            except BaseException as error:
                if not result.done():
                    result.set_exception(error)

        thread = threading.Thread(
            target=contextvars.copy_context().run, args=[run_and_set_result], daemon=True
        )
        thread.start()
        if wait([result], self.seconds).done:
            return result.result()
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
        )
        raise self._create_error()

    def _create_error(self) -> TimeoutError:
        return TimeoutError(f"the query exceeded the timeout of {self.seconds:g} seconds")
