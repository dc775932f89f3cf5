"""Threads, signals and fork. Opening a named pipe blocks a call until the test writes to the pipe."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import OPEN_GATE, SCRIPTS

import dexsmith

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs named pipes, signals and fork")


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


@pytest.fixture
def one_thread():
    before = dexsmith.set_threads(1)
    yield
    dexsmith.set_threads(before)


@requires_posix
@pytest.mark.usefixtures("one_thread")
def test_blocking_call_releases_gil(pipe, app, dex):
    with ThreadPoolExecutor() as threads:
        opening = threads.submit(dexsmith.open, pipe)
        with pipe.open("wb") as writer:
            assert app.find(string="token")
            writer.write(dex)
        assert opening.result().to_bytes() == dex


@requires_posix
def test_sigint_interrupts_call_and_next_call_succeeds(pipe, apk):
    script = f"""
import dexsmith, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
dexsmith.set_threads(1)
try:
    dexsmith.open({str(pipe)!r})
except KeyboardInterrupt:
    print(len(dexsmith.open({str(apk)!r}).find(string="token")))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child, pipe.open("wb"):
        child.send_signal(signal.SIGINT)
        assert (child.stdout.read(), child.wait()) == (b"1\n", 0)


@requires_posix
def test_sigint_terminates_command(pipe):
    def restore_default_sigint():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    child = subprocess.Popen([SCRIPTS / "dexsmith", "info", pipe], preexec_fn=restore_default_sigint)
    with pipe.open("wb"):
        child.send_signal(signal.SIGINT)
        assert child.wait() == -signal.SIGINT


@requires_posix
def test_works_after_fork(app):
    def run_in_child():
        app.patch(OPEN_GATE)
        sys.exit(40 + len(app.find(string="https")))

    assert app.verify() == []
    child = multiprocessing.get_context("fork").Process(target=run_in_child, daemon=True)
    child.start()
    child.join()
    assert child.exitcode == 42


def test_concurrent_edits_are_not_lost(app):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(app.patch, [f".class LC{n};\n.super Ljava/lang/Object;" for n in range(24)]))
    assert len(list(app.classes("LC*;"))) == 24
