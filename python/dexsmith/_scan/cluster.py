"""Starts the default cluster of a scan, on this machine."""

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import dask
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

LOOPBACK = "127.0.0.1"
DASK_CONFIG = {
    # Even with no dashboard, Dask serves logs and a proxy over HTTP, without authentication.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A query's memory is not Dask's data, so spilling frees none, and a paused worker would never resume.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
}


@contextmanager
def start_local_cluster(worker_count: int, private_directory: Path) -> Iterator[Client]:
    """Yields a client of `worker_count` new processes, which only this process can connect to."""
    with (
        _hide_main_module(),
        _create_cluster(worker_count, private_directory) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def _create_cluster(worker_count: int, private_directory: Path) -> LocalCluster:
    with dask.config.set(DASK_CONFIG):
        return LocalCluster(
            host=LOOPBACK,
            # Mutual TLS with a new key. Anyone who can connect to a scheduler or a worker can run code in it.
            security=True,
            # Workers import from their directory, whose default parent is shared by all users.
            local_directory=str(private_directory),
            n_workers=worker_count,
            threads_per_worker=1,
            # Dask's default is an equal share, but one large app may need most of the machine.
            memory_limit=MEMORY_LIMIT,
            # A worker that is restarted later must get the same configuration.
            config=copy.deepcopy(dask.config.config),
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        )


@contextmanager
def _hide_main_module() -> Iterator[None]:
    """Prevents spawned workers from importing the caller's script, which would start the scan again."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
