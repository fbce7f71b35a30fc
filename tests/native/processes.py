"""Runs tests in interpreters of their own, where they may fork, take signals and change limits."""

import contextlib
import functools
import importlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).absolute().parents[2]
# Only a failing test waits this long.
PATIENCE = 20


def run_python(source, *arguments, environment=None) -> tuple[int, str]:
    """The exit status and output of a program. Whatever it leaves in its process group is killed."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)],
            cwd=ROOT,
            env=variables | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            # Not reaped yet, so that the group's id cannot pass to somebody else.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return process.returncode, output.read()


def isolated(test):
    """Makes a test run in a new interpreter. Its arguments must be picklable."""

    @functools.wraps(test)
    def run(**arguments):
        program = f"from {__name__} import _call; _call()"
        status, output = run_python(program, test.__module__, test.__name__, pickle.dumps(arguments).hex())
        assert (status, output.endswith("passed\n")) == (0, True), output

    return run


def _call():
    import faulthandler

    # A job that a shell starts in the background inherits SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # A hang shows where it was. A signal, because a watchdog thread would not survive a fork.
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(3 * PATIENCE)
    module, name, arguments = sys.argv[1:]
    getattr(importlib.import_module(module), name).__wrapped__(**pickle.loads(bytes.fromhex(arguments)))
    print("passed")


def eventually(condition) -> bool:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def has_ended(pid) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def sleep_for_ever():
    while True:
        time.sleep(PATIENCE)
