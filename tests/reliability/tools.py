"""What the reliability tests share: the ways to run, a gate that holds jobs, and a run's own processes."""

import contextlib
import functools
import itertools
import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.leftovers import is_running, title
from tests.support.project import BIN, MODELS
from tests.support.run import wait_until, whole_lines

DEAD = "A worker was found in a dead state"
WAYS = ["-".join(parts) for parts in itertools.product(MODELS, ("linear", "free", "mitogen_linear", "mitogen_free"))]
WITH_MITOGEN = [way for way in WAYS if "mitogen" in way]
# A command that waits at the gate, and a template that makes its job wait there and names its worker.
GATE = "sh {{ playbook_dir }}/gate.sh {{ scratch }} {{ inventory_hostname }} $$"
GATE_IN_WORKER = "{{ lookup('pipe', 'sh gate.sh ' ~ scratch ~ ' ' ~ inventory_hostname ~ ' $PPID') }}"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def across(*usual, among=WAYS, **cases):
    """Run a test in every way, and for every value in `cases`. Only the `usual` combinations are not `long`."""
    combinations = {"-".join(values): values for values in itertools.product(among, *cases.values())}
    assert set(usual) <= set(combinations)
    return pytest.mark.parametrize(
        ["way", *cases],
        [
            pytest.param(*v, id=name, marks=() if name in usual else pytest.mark.long)
            for name, v in combinations.items()
        ],
    )


def using(way, **env):
    """The keywords that make a project run in this way. The test plugins are trusted, so that workers are reused."""
    model, strategy = way.split("-")
    env = {"ANSIBLE_STRATEGY": strategy, "MYELIN_TRUSTED_PLUGINS": "misbehave,consume", **env}
    # Some releases warn about every strategy that is not their own.
    env["ANSIBLE_DEPRECATION_WARNINGS"] = False
    return {"model": model, "mitogen": "mitogen" in strategy, "env": env}


def usual_lane(way):
    return {"pool": "persistent", "forking": "fork", "threading": "thread"}[way.split("-")[0]]


def play(project, *tasks, **keywords):
    return project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks, **keywords}]))


def limit(kind, soft, hard=None):
    return lambda: resource.setrlimit(kind, (soft, hard or soft))


def start_as_first_process(project, program, *args, **how):
    """Start it in a pid namespace of its own. Give the run, whose status is the program's, and the program's pid."""
    running = project.start(*unshare_pids(), BIN / program, *args, **how)
    (first,) = wait_until(psutil.Process(running.pid).children, "the first process")
    return running, first.pid


@functools.cache
def unshare_pids():
    command = [shutil.which("unshare") or "/bin/false", "--pid", "--fork", "--mount-proc", "--kill-child"]
    command += ["--map-root-user"] if os.getuid() else []
    if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
        pytest.skip("cannot make a pid namespace")
    return command


def heed_signals():
    """A job that a shell starts in the background inherits some of them ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def at_gate(project, running, count):
    """Wait for this many hosts, and give the pid that each noted."""

    def arrivals():
        assert running.process.poll() is None, running.output
        found = {path.stem: int(lines[0]) for path in project.scratch.glob("*.arrived") if (lines := whole_lines(path))}
        return len(found) >= count and found

    return wait_until(arrivals, f"{count} host(s) at the gate")


def open_gate(project):
    (project.scratch / "open").touch()


def workers(running):
    """The controller's live workers, which have its command line."""
    return children(running, title(psutil.Process(running.pid)))


def children(running, name):
    """The controller's live children whose title starts with `name`."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return [child for child in psutil.Process(running.pid).children() if title(child).startswith(name)]
    return []


def assert_gone(processes, seconds=2):
    names = {process.pid: title(process) for process in processes}
    with contextlib.suppress(AssertionError):
        wait_until(lambda: not any(map(is_running, names)), "", seconds)
    assert [name for pid, name in names.items() if is_running(pid)] == []


def unwrapped(text):
    """Older releases break a warning or an error into lines."""
    return " ".join(text.split())


def failures(run):
    """{(host, task): message}"""
    failed = (e for e in run.events if e["event"] in ("runner_on_failed", "runner_on_unreachable"))
    return {(event["host"], event["task"]): str(event["result"].get("msg")) for event in failed}
