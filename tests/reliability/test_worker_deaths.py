"""A worker that dies fails its own jobs, once, and nothing else."""

import os
import resource
import signal

import psutil
import pytest

from tests.reliability.tools import (
    DEAD,
    GATE_IN_WORKER,
    WAYS,
    across,
    assert_gone,
    at_gate,
    failures,
    limit,
    open_gate,
    play,
    unwrapped,
    using,
    usual_lane,
    workers,
)
from tests.support.run import wait_until, whole_lines

CAUSES = {"killed": "SIGKILL", "exits_silently": "status 0", "crashes": "SIGABRT"}
NO_CORE_FILE = limit(resource.RLIMIT_CORE, 0)
WAIT = {"name": "Wait", "debug": {"msg": GATE_IN_WORKER}}
AFTER = {"name": "After", "debug": {"msg": "carried on"}}


@across("pool-linear-killed", "forking-free-exits_silently", "threading-mitogen_free-crashes", how=CAUSES)
def test_a_dead_worker_fails_one_host_and_names_the_cause(project, way, how):
    run = project.playbook("worker_ends.yml", "-e", f"how={how}", preexec_fn=NO_CORE_FILE, **using(way)).expect(2)
    [attempt] = whole_lines(project.scratch / "attempts")
    [(where, message)] = failures(run).items()
    assert where == ("h1", "Risky step")
    for part in (DEAD, "'h1'", "'Risky step'", f"process {attempt.split()[1]}", CAUSES[how]):
        assert part in message
    assert ("out-of-memory" in message) == (how == "killed")
    assert sorted(run.results("debug")) == project.hosts[1:]


@across("pool-free", "forking-mitogen_linear")
def test_rescue_ignore_errors_and_register_apply(project, way):
    die = {"misbehave": {"how": "killed"}, "register": "outcome"}
    check = {"assert": {"that": ["outcome is failed", f"'{DEAD}' in outcome.msg"]}, "when": "number == 1"}
    rescue = [check, {"assert": {"that": f"'{DEAD}' in ansible_failed_result.msg"}}]
    site = play(
        project,
        {"block": [die], "rescue": rescue},
        {**die, "ignore_errors": True},
        check,
        {**die, "ignore_errors": "{{ number == 1 }}"},
        check,
        {**die, "ignore_errors": "{{ number != 1 }}"},
        AFTER,
    )
    run = project.playbook(site, **using(way)).expect(2)
    assert [run.recap["h1"][column] for column in ("rescued", "ignored", "failures")] == [1, 2, 1]
    assert sorted(run.results("After")) == project.hosts[1:]
    assert len(whole_lines(project.scratch / "attempts")) == 4


@across("pool-linear")
def test_death_halfway_through_sending(make_project, way):
    project = make_project(hosts=1)
    large = {"name": "Large", "set_fact": {"large": GATE_IN_WORKER + "{{ 'x' * 8000000 }}"}, "ignore_errors": True}
    running = project.start("ansible-playbook", play(project, large, AFTER), **using(way))
    worker = psutil.Process(at_gate(project, running, 1)["h1"])
    # With the reader stopped, the worker sends what its channel holds and then has nothing to do.
    os.kill(running.pid, signal.SIGSTOP)
    open_gate(project)
    wait_until(lambda: not worker.children(), "the gate to let the job through")
    wait_until(lambda: worker.cpu_percent(0.3) == 0, "the worker to block")
    worker.kill()
    os.kill(running.pid, signal.SIGCONT)
    run = running.wait().expect(0)
    assert DEAD in failures(run)["h1", "Large"]
    assert list(run.results("After")) == ["h1"]


@across("pool-linear", among=[way for way in WAYS if "forking" not in way and "linear" in way])
def test_an_idle_worker_is_replaced_in_silence(make_project, way):
    project = make_project(hosts=2)
    # h1 waits, so h2's job needs a worker of its own, which then has nothing to do.
    site = play(project, {**WAIT, "when": "number == 1"}, AFTER)
    running = project.start("ansible-playbook", site, **using(way))
    busy = at_gate(project, running, 1)["h1"]
    running.wait_for("skipping: [h2]")
    others = [worker for worker in workers(running) if worker.pid != busy]
    if not others and psutil.cpu_count() == 1:
        open_gate(project)
        running.wait()
        pytest.skip("one CPU gets one process")
    [idle] = others
    idle.kill()
    open_gate(project)
    run = running.wait().expect(0)
    assert sorted(run.results("After")) == project.hosts
    assert run.warnings == []


@across("threading-linear", among=[way for way in WAYS if "threading" in way])
def test_a_process_with_many_threads_fails_just_its_own_jobs(make_project, way):
    project = make_project(hosts=6, forks=6)
    two_cpus = lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # noqa: E731
    site = play(project, {**WAIT, "ignore_errors": True}, AFTER)
    running = project.start("ansible-playbook", site, preexec_fn=two_cpus, **using(way))
    workers = at_gate(project, running, 6)
    victim = max(workers.values(), key=list(workers.values()).count)
    held = {host for host, pid in workers.items() if pid == victim}
    commands = psutil.Process(victim).children()
    os.kill(victim, signal.SIGKILL)
    assert_gone(commands)
    open_gate(project)
    run = running.wait().expect(0)
    assert len(held) >= 3
    assert set(failures(run)) == {(host, "Wait") for host in held}
    assert all(DEAD in message and "SIGKILL" in message for message in failures(run).values())
    assert run.lanes("Wait") == {"thread": 6}
    assert sorted(run.results("After")) == project.hosts
    assert all(len(whole_lines(path)) == 1 for path in project.scratch.glob("*.arrived"))


@across("pool-linear")
def test_workers_that_keep_dying_at_start_end_the_run(project, way):
    run = project.playbook(play(project, {"name": "Next 1000 children die", "debug": {}}), **using(way)).expect(1)
    assert "keep dying as they start" in unwrapped(run.stderr)
    assert "ulimit" not in run.output
    assert "Traceback" not in run.output


@across("forking-linear")
def test_a_worker_that_dies_at_start_costs_nothing(project, way):
    run = project.playbook(play(project, {"name": "Next 2 children die", "debug": {}}), **using(way)).expect(0)
    assert run.total("ok") == 6
    assert run.warnings == []


@across("pool-linear", among=[way for way in WAYS if "linear" in way])
def test_a_job_sees_nothing_of_earlier_jobs(project, way):
    run = project.playbook("isolation.yml", **using(way)).expect(2)
    assert run.total("ok") == 61
    assert [host for host, row in run.recap.items() if row["failures"]] == ["h6"]
    assert run.lanes()[usual_lane(way)] > 30
