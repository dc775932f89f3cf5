"""`python_bench.py JOB ARG...` runs one job with the Python package, and prints its duration in seconds.

The duration excludes interpreter startup and imports.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dexsmith

ROUNDS = 5
SCANNED_COPIES = 400


def list_methods(apk):
    return [method.name for method in dexsmith.open(apk).methods()]


def find_callers(apk, method):
    return dexsmith.open(apk).callers(method)


def count_instructions(apk):
    return sum(1 for method in dexsmith.open(apk).methods() for _ in method.instructions())


def find_string(apk, text):
    return dexsmith.open(apk).find(string=text, hits=False)


def patch_and_save(apk, source):
    app = dexsmith.open(apk)
    app.patch(Path(source))
    return app.save("out.apk")


def search_on_threads(count, apks):
    def search(apk):
        return all(find_string(apk, "http") for _ in range(ROUNDS))

    dexsmith.set_threads(1)
    with ThreadPoolExecutor(count) as threads:
        return all(threads.map(search, apks))


def time_scan(apk):
    """Returns the core-seconds per app of a scan with the example query, including cluster startup."""
    Path("apps").mkdir()
    for copy in range(SCANNED_COPIES):
        Path(f"apps/{copy}.apk").symlink_to(Path(apk).resolve())
    cores, start = len(os.sched_getaffinity(0)), time.perf_counter()
    summary = dexsmith.scan(
        "apps", dexsmith.queries.urls_and_credentials, "out", workers=cores, progress=False
    )
    assert summary.rows, summary
    assert not summary.failed, summary
    return (time.perf_counter() - start) * cores / summary.apps


JOBS = {
    "methods": list_methods,
    "callers": find_callers,
    "instructions": count_instructions,
    "find": find_string,
    "patch": patch_and_save,
    "scan-in-turn": lambda *apks: search_on_threads(1, apks),
    "scan-at-once": lambda *apks: search_on_threads(len(apks), apks),
}


def time_job(job, *arguments):
    start = time.perf_counter()
    result = JOBS[job](*arguments)
    seconds = time.perf_counter() - start
    assert result, f"{job} found nothing"
    return seconds


if __name__ == "__main__":
    print(time_scan(*sys.argv[2:]) if sys.argv[1] == "scan" else time_job(*sys.argv[1:]))
