"""A stop signal stops the run wherever it lands, and further signals do not spoil the clean-up."""

import contextlib
import os
import signal

import psutil
import pytest

from tests.reliability.test_endings import Console, temporary_files
from tests.reliability.tools import (
    GATE,
    across,
    assert_gone,
    at_gate,
    heed_signals,
    play,
    start_as_first_process,
    using,
)
from tests.support.run import wait_until

LATER = {"raw": "touch {{ scratch }}/later"}
INTERRUPTED = 99


@across(
    "pool-linear-SIGTERM",
    "threading-mitogen_linear-SIGHUP",
    stop=("SIGTERM", "SIGHUP", "SIGINT"),
)
def test_a_containers_first_process_stops(make_project, way, stop):
    project = make_project(hosts=1)
    site = play(project, {"raw": GATE}, LATER, ignore_errors=True)
    running, pid = start_as_first_process(project, "ansible-playbook", site, preexec_fn=heed_signals, **using(way))
    at_gate(project, running, 1)
    assert temporary_files(project)
    os.kill(pid, signal.Signals[stop])
    running.wait(30).expect(INTERRUPTED if stop == "SIGINT" else 128 + signal.Signals[stop])
    assert not (project.scratch / "later").exists()
    assert temporary_files(project) == set()


@pytest.mark.parametrize("moment", ["inventory", "callback"])
def test_the_launcher_stops_as_first_process_before_any_play(make_project, moment):
    project = make_project(hosts=1)
    gate = f"sh {project.folder}/gate.sh {project.scratch} start 0"
    arguments = [play(project, LATER)]
    if moment == "inventory":
        script = project.write("slow_inventory", f"#!/bin/sh\n{gate}\n")
        script.chmod(0o755)
        arguments += ["-i", script]
    else:
        project.write("callback_plugins/slow.py", f"import os\nos.system({gate!r})\n")
    running, pid = start_as_first_process(project, "myelin", "playbook", *arguments, model="pool")
    at_gate(project, running, 1)
    os.kill(pid, signal.SIGTERM)
    if moment == "callback":
        # Python's handlers wait for `system`.
        (project.scratch / "open").touch()
    running.wait(30).expect(128 + signal.SIGTERM)
    assert not (project.scratch / "later").exists()


@across(
    "pool-linear-SIGINT-SIGINT",
    "forking-linear-keyboard-SIGKILL",
    "threading-mitogen_linear-keyboard-SIGTERM",
    first=("SIGINT", "keyboard"),
    second=("SIGINT", "SIGTERM", "SIGKILL"),
)
def test_a_second_signal_in_the_clean_up_leaves_nothing(make_project, way, first, second):
    project = make_project(hosts=2)
    # It outlives its parent and SIGTERM, and says when the clean-up has reached it.
    project.write(
        "stubborn.sh",
        """
        exec >/dev/null 2>&1
        trap '' INT HUP
        trap 'touch $1/asked' TERM
        echo $$ > $1/$2.arrived
        while :; do sleep 0.02; done
        """,
    )
    site = play(project, {"raw": "sh {{ playbook_dir }}/stubborn.sh {{ scratch }} {{ inventory_hostname }}; true"})
    with contextlib.closing(Console(first)) as console:
        running = project.start("ansible-playbook", site, preexec_fn=console.attach, **using(way))
        at_gate(project, running, 2)
        started = psutil.Process(running.pid).children(recursive=True)
        console.end(running, project)
        wait_until((project.scratch / "asked").exists, "the clean-up", 20)
        os.kill(running.pid, signal.Signals[second])
        assert running.wait(30).exit_code != 0
        assert_gone(started)


@across("pool-linear")
def test_ctrl_c_counts_where_python_drops_its_exception(make_project, way):
    project = make_project(hosts=1)
    project.write(
        "callback_plugins/unlucky.py",
        """
        import signal
        from ansible.plugins.callback import CallbackBase

        class Garbage:
            def __del__(self):
                signal.raise_signal(signal.SIGINT)

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "unlucky"

            def v2_runner_on_ok(self, result):
                Garbage()
        """,
    )
    site = play(project, {"debug": {}}, LATER)
    project.playbook(site, preexec_fn=heed_signals, **using(way)).expect(INTERRUPTED)
    assert not (project.scratch / "later").exists()


@across("forking-linear")
def test_ctrl_c_during_a_fork_leaves_no_lock_held(make_project, way):
    project = make_project(hosts=2)
    project.write(
        "callback_plugins/unlucky.py",
        """
        import os, signal, threading
        from ansible.plugins.callback import CallbackBase

        lock = threading.Lock()

        def release_when_interrupted():
            signal.raise_signal(signal.SIGINT)
            lock.release()

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "unlucky"

            def v2_runner_on_start(self, host, task):
                with lock:
                    os.register_at_fork(before=lock.acquire, after_in_parent=release_when_interrupted)
        """,
    )
    site = play(project, {"debug": {}}, LATER)
    project.playbook(site, preexec_fn=heed_signals, timeout=30, **using(way)).expect(INTERRUPTED)
    assert not (project.scratch / "later").exists()
