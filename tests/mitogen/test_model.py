"""The mux: its death, its socket, its connections, and Mitogen's own switches."""

import contextlib
import os
import pstats
import random
import re
import resource
import socket
import sys
from pathlib import Path

import psutil
import pytest

from tests.reliability.tools import (
    GATE,
    GATE_IN_WORKER,
    WITH_MITOGEN,
    across,
    assert_gone,
    at_gate,
    children,
    failures,
    limit,
    linux_only,
    open_gate,
    play,
    using,
    usual_lane,
)
from tests.support.run import wait_until, whole_lines

IN_STEP = [way for way in WITH_MITOGEN if "linear" in way]
HOLD = {"name": "Hold", "debug": {"msg": GATE_IN_WORKER}}
PING = {"name": "Ping", "ping": {}}


@across("pool-mitogen_linear", among=IN_STEP)
def test_an_idle_mux_is_replaced_with_a_warning(make_project, way):
    project = make_project(hosts=2)
    how = using(way, MITOGEN_SAVE_PIDS=1)
    run = project.playbook("mux_killed.yml", "-e", f"scratch={project.folder}", **how).expect(0)
    assert len(run.warnings) == 1
    assert "mux" in run.warnings[0]
    assert "SIGKILL" in run.stderr
    assert run.total("ok") == 5


@across("threading-mitogen_linear", among=WITH_MITOGEN)
def test_a_dead_mux_fails_only_the_jobs_that_were_using_it(make_project, way):
    project = make_project(hosts=2)
    # h2 waits as well, but in its worker.
    site = play(
        project,
        {
            "name": "Wait",
            "shell": "{{ lookup('vars', 'in_worker' if number == 2 else 'on_target') }}",
            "ignore_errors": True,
        },
        PING,
        vars={"in_worker": "true" + GATE_IN_WORKER, "on_target": GATE},
    )
    running = project.start("ansible-playbook", site, **using(way))
    command = psutil.Process(at_gate(project, running, 2)["h1"])
    [mux] = children(running, "myelin mux")
    started = mux.children(recursive=True)
    assert command in started
    mux.kill()
    running.wait_for("SIGKILL")
    assert_gone(started)
    open_gate(project)
    run = running.wait().expect(0)
    [(where, message)] = failures(run).items()
    assert where == ("h1", "Wait")
    assert f"process {mux.pid}, died" in message
    assert len(whole_lines(project.scratch / "h1.arrived")) == 1
    assert [result["ping"] for result in run.results("Ping").values()] == ["pong"] * 2


@across("pool-mitogen_linear", among=WITH_MITOGEN)
def test_a_mux_that_dies_as_it_starts_is_replaced(make_project, way):
    project = make_project(hosts=1, forks=1)
    running = project.start(
        "ansible-playbook", play(project, HOLD, PING), **using(way, DOOMED=project.scratch / "doomed")
    )
    at_gate(project, running, 1)
    (project.scratch / "doomed").touch()
    children(running, "myelin mux")[0].kill()
    wait_until(lambda: not (project.scratch / "doomed").exists(), "the next mux to die")
    open_gate(project)
    assert running.wait().expect(0).results("Ping")["h1"]["ping"] == "pong"


@across("forking-mitogen_linear", among=WITH_MITOGEN)
def test_stalled_and_rubbish_clients_break_nobody(make_project, way):
    project = make_project(hosts=2)
    running = project.start("ansible-playbook", play(project, HOLD, PING), **using(way))
    at_gate(project, running, 2)
    [path] = project.temp.glob("myelin-*/mux0.sock")
    greeting = os.getpid().to_bytes(4)
    half_a_frame = b"MI" + bytes(20) + (1 << 20).to_bytes(4) + b"half"
    with contextlib.ExitStack() as stack:
        for words in (b"", greeting[:2], greeting, greeting + half_a_frame, random.Random(1).randbytes(5000)):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.settimeout(30)
            client.connect(str(path))
            client.sendall(words)
        # The last one is answered, and then dropped.
        assert len(client.recv(12)) == 12
        with contextlib.suppress(ConnectionResetError):
            assert client.recv(1) == b""
        open_gate(project)
        run = running.wait(25).expect(0)
    assert run.total("ok") == 4
    assert run.warnings == []
    assert "ERROR" not in run.output


@linux_only
@across("pool-mitogen_linear", among=WITH_MITOGEN)
def test_local_commands_see_every_cpu_and_delegated_waits_overlap(make_project, way):
    project = make_project(hosts=4, forks=4)
    cpus = f"cpus={len(os.sched_getaffinity(0))}"
    run = project.playbook("cpu_mask.yml", "delegated_waits.yml", "-e", cpus, **using(way)).expect(0)
    assert run.total("ok") == 12
    assert run.lanes("Meet") == {usual_lane(way): 4}


@across(among=WITH_MITOGEN)
def test_connections_are_released_between_batches(make_project, way):
    project = make_project(hosts=16, forks=2)
    # Mitogen shares a connection between hosts whose settings are equal.
    distinct = {"ansible_python_interpreter": f"/usr/bin/env HOST={{{{ number }}}} {sys.executable}"}
    site = play(
        project,
        {"name": "Who", "raw": "echo $HOST; ps -o pid= --ppid $(cat " + f"{project.folder}/.ansible-mux.pid) | wc -l"},
        serial=2,
        vars=distinct,
    )
    # Mitogen starts no interpreter under a limit of 102, so its threads take up some of the room instead.
    how = using(way, MITOGEN_SAVE_PIDS=1, MITOGEN_POOL_SIZE=18)
    run = project.playbook(site, preexec_fn=limit(resource.RLIMIT_NOFILE, 128), **how).expect(0)
    seen = [tuple(map(int, result["stdout"].split())) for result in run.results("Who").values()]
    assert sorted(number for number, _ in seen) == list(range(1, 17))
    assert max(connections for _, connections in seen) < 14


@across(among=IN_STEP)
def test_mitogens_switches_for_sizes_and_pids(make_project, way):
    project = make_project(hosts=2)
    muxes = min(2, os.cpu_count())
    how = using(way, MITOGEN_SAVE_PIDS=1, MITOGEN_POOL_SIZE=3, MITOGEN_CPU_COUNT=muxes, MITOGEN_DUMP_THREAD_STACKS=1)
    how["env"]["MITOGEN_LOG_LEVEL"] = "INFO"
    running = project.start("ansible-playbook", "-vvv", play(project, PING, HOLD), **how)
    at_gate(project, running, 2)
    pids = [mux.pid for mux in children(running, "myelin mux")]
    running.wait_for("PERIODIC THREAD DUMP")
    open_gate(project)
    run = running.wait().expect(0)
    assert len(pids) == muxes
    assert int((project.folder / ".ansible-controller.pid").read_text()) == running.pid
    assert int((project.folder / ".ansible-mux.pid").read_text()) in pids
    assert set(re.findall(r"mitogen\.Pool\.\w+\.(\d+)", run.output)) == {"0", "1", "2"}


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="Mitogen wants a profiler per thread, and Python allows one")
@across("pool-mitogen_linear", among=IN_STEP)
def test_mitogens_profiling(make_project, way):
    project = make_project(hosts=1)
    names = project.scratch / "%(identity)s.%(pid)s.%(ext)s"
    how = using(way, MITOGEN_PROFILING=1, MITOGEN_PROFILE_FMT=names, MITOGEN_SAVE_PIDS=1)
    run = project.playbook(play(project, PING), **how).expect(0)
    # A local interpreter has a broker too, whose profile Mitogen does not wait for.
    mux = (project.folder / ".ansible-mux.pid").read_text().strip()
    for name in ("WorkerProcess.*", f"mitogen.broker.{mux}"):
        profiles = list(project.scratch.glob(f"{name}.pstats"))
        assert profiles, (os.listdir(project.scratch), run.output)
        assert all(pstats.Stats(str(path)).total_calls for path in profiles)


@across(among=IN_STEP)
def test_mitogens_router_debug(make_project, way):
    project = make_project(hosts=1)
    running = project.start("ansible-playbook", play(project, PING, HOLD), **using(way, MITOGEN_ROUTER_DEBUG=1))
    at_gate(project, running, 1)
    [mux] = children(running, "myelin mux")
    [interpreter] = mux.children()
    # Mitogen chooses the folder.
    pids = [running.pid, *(process.pid for process in psutil.Process(running.pid).children(recursive=True))]
    open_gate(project)
    try:
        running.wait().expect(0)
        for pid in (mux.pid, interpreter.pid):
            [log] = Path("/tmp").glob(f"mitogen.{pid}.*.log")
            assert re.search(r"^[\d:]+ D ", log.read_text(), re.MULTILINE)
    finally:
        for log in [log for pid in pids for log in Path("/tmp").glob(f"mitogen.{pid}.*.log")]:
            log.unlink()
