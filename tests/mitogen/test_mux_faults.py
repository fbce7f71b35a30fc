"""An exception anywhere in the mux ends a task or the mux, and its extra interpreters cost no connection."""

import re
import resource
import sys

import psutil
import pytest

from tests.reliability.tools import (
    GATE,
    WITH_MITOGEN,
    across,
    assert_gone,
    at_gate,
    failures,
    limit,
    linux_only,
    play,
    using,
    workers,
)
from tests.support.project import RELEASE

# The mux is forked from the controller, so it inherits this. Each fault happens once in a run.
INJECTOR = """
    import functools, os, pkgutil
    from ansible.plugins.callback import CallbackBase

    place, name, error = os.environ["FAULT"].split()
    owner, controller = pkgutil.resolve_name(place), os.getpid()
    original = getattr(owner, name)

    @functools.wraps(original)
    def faulty(*args, **kwargs):
        import ansible_mitogen.logging

        if ansible_mitogen.logging._process_name == "mux" and not os.path.exists("raised"):
            open("raised", "w").close()
            raise pkgutil.resolve_name("builtins:" + error)("injected")
        return original(*args, **kwargs)

    setattr(owner, name, faulty)

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"
"""
FAULTS = {
    "new_client": "ansible_myelin._mitogen.mux.bridge:Bridge _adopt KeyError",
    "routing": "ansible_myelin._mitogen.wire to_message KeyError",
    "own_handler": "ansible_myelin._mitogen.mux.interpreters:Interpreters _give KeyError",
    "module_request": "mitogen.master:ModuleResponder _on_get_module KeyError",
    "service_thread": "ansible_mitogen.services:ModuleDepService scan GeneratorExit",
    "timer": "mitogen.parent:TimerList expire KeyError",
    "file_transfer": "mitogen.service:FileService _schedule_pending_unlocked OSError",
}
MEET = "touch {{ scratch }}/{{ number }}; until [ $(ls {{ scratch }} | wc -l) -ge %d ]; do sleep 0.1; done; echo $PPID"


@across("pool-mitogen_linear-routing", "pool-mitogen_linear-service_thread", among=WITH_MITOGEN, fault=FAULTS)
def test_an_exception_in_the_mux_costs_at_most_the_task_in_hand(make_project, way, fault):
    project = make_project(hosts=1)
    project.write("callback_plugins/injector.py", INJECTOR)
    project.write("large", "x" * 500_000)
    copy = {"src": "large", "dest": "{{ scratch }}/large"}
    first = {"name": "First", "copy": copy, "ignore_errors": True, "ignore_unreachable": True}
    site = play(project, first, {"name": "Second", "copy": copy})
    run = project.playbook(site, timeout=90, **using(way, FAULT=FAULTS[fault])).expect(0)
    assert (project.folder / "raised").exists()
    assert "injected" in run.output
    assert set(failures(run)) <= {("h1", "First")}
    assert (project.scratch / "large").stat().st_size == 500_000


@across(among=WITH_MITOGEN)
def test_jobs_share_an_interpreter_if_no_other_can_start(make_project, way):
    project = make_project(hosts=3, forks=3)
    once = project.write("once", f'#!/bin/sh\nmkdir "$0.used" && exec {sys.executable} "$@"\n')
    once.chmod(0o755)
    site = play(
        project, {"name": "Who", "raw": "sleep 0.7; echo $PPID"}, vars={"ansible_python_interpreter": str(once)}
    )
    run = project.playbook(site, **using(way)).expect(0)
    assert run.total("ok") == 3
    assert len({result["stdout"] for result in run.results("Who").values()}) == 1


@linux_only
@across(among=[way for way in WITH_MITOGEN if "linear" in way])
def test_extra_interpreters_give_way_to_connections(make_project, way):
    project = make_project(hosts=64, forks=6)
    # Mitogen shares a connection between hosts whose settings are equal.
    distinct = {"ansible_python_interpreter": f"/usr/bin/env HOST={{{{ number }}}} {sys.executable}"}
    site = play(
        project,
        {"name": "Meet", "raw": MEET % 6, "when": "number <= 6"},
        {"name": "Connect", "raw": "true", "vars": distinct},
        {"name": "List", "raw": "ps -o pid= --ppid $(cat .ansible-mux.pid)", "run_once": True},
    )
    how = using(way, MITOGEN_POOL_SIZE=4, MITOGEN_SAVE_PIDS=1)
    run = project.playbook(site, preexec_fn=limit(resource.RLIMIT_NOFILE, 128), **how).expect(0)
    first = {result["stdout"].strip() for result in run.results("Meet").values() if "stdout" in result}
    assert len(first) == 6
    assert len(first & set(run.results("List")["h1"]["stdout"].split())) == 1


@across("forking-mitogen_linear", among=WITH_MITOGEN)
def test_a_dead_workers_command_ends_and_holds_up_no_other(make_project, way):
    project = make_project(hosts=1, forks=1)
    who = {"raw": "echo $PPID"}
    tasks = {"name": "Wait", "raw": GATE, "ignore_errors": True}, {"name": "Next", **who}, {"name": "Last", **who}
    running = project.start("ansible-playbook", play(project, *tasks), **using(way))
    command = psutil.Process(at_gate(project, running, 1)["h1"])
    [worker] = workers(running)
    worker.kill()
    assert_gone([command], 10)
    run = running.wait(40).expect(0)
    # A job that ends well leaves its interpreter for the next.
    assert run.results("Next")["h1"]["stdout"] == run.results("Last")["h1"]["stdout"]


@pytest.mark.skipif(RELEASE < (2, 19), reason="older releases end a loop at its first error")
@across(among=WITH_MITOGEN)
def test_a_job_that_outlives_its_mux_and_times_out_leaves_no_busy_interpreter(make_project, leftovers, way):
    project = make_project(hosts=1)
    commands = ["kill -9 $(cat {{ playbook_dir }}/.ansible-mux.pid); sleep 600", GATE]
    site = play(
        project,
        {"raw": "true"},
        {"name": "Both", "raw": "{{ item }}", "loop": commands, "timeout": 4, "ignore_errors": True},
        {"name": "Next", "raw": "echo ran"},
    )
    running = project.start("ansible-playbook", site, **using(way, MITOGEN_SAVE_PIDS=1))
    run = running.wait(40).expect(0)
    lost, timed_out = run.results("Both")["h1"]["results"]
    assert "died while this task was using it" in lost["msg"]
    assert re.search("expected time frame|[Tt]imed out", timed_out["msg"])
    assert run.results("Next")["h1"]["stdout_lines"] == ["ran"]
    assert_gone(leftovers.processes())
