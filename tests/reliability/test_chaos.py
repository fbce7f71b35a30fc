"""Seeded runs that meet kills, stop signals, timeouts and tight limits, some as a container's first process."""

import collections
import contextlib
import dataclasses
import os
import random
import re
import resource
import signal
import time
from pathlib import Path

import psutil
import pytest

from tests.reliability.tools import GATE, WAYS, assert_gone, failures, heed_signals, play, start_as_first_process, using
from tests.support.leftovers import is_running, title
from tests.support.run import FINAL_EVENTS, wait_until, whole_lines

USUAL_SEEDS = (0, 6, 9, 300)
# These have `transport = mitogen`, under Ansible's own strategies.
TRANSPORT_SEEDS = range(300, 400)
ROUNDS = 2
# Fewer than the number of deaths at start that ends a run.
MOST_KILLS = 4
ADDRESS_SPACE = 400_000 << 10
STOP_SIGNALS = ("SIGINT", "SIGINT", "SIGTERM", "SIGHUP")


@dataclasses.dataclass
class Plan:
    way: str
    forks: int
    kills: int
    signals: list
    times_out: bool
    open_files: int | None
    is_first_process: bool
    has_little_memory: bool
    transport: str

    @classmethod
    def draw(cls, seed, chance):
        way = WAYS[seed % len(WAYS)]
        transport = "mitogen" if seed in TRANSPORT_SEEDS else "stock"
        way = way.replace("mitogen_", "") if seed in TRANSPORT_SEEDS else way
        signals = chance.choices(STOP_SIGNALS, k=chance.choice((0, 0, 0, 1, 2, 4)))
        # Mitogen starts no local interpreter with fewer than 102.
        open_files = chance.randint(110, 160) if "mitogen" in way + transport else chance.randint(40, 80)
        return cls(
            way=way,
            forks=chance.randint(1, 3),
            kills=chance.randint(0, 1) if signals else chance.randint(2, MOST_KILLS),
            signals=signals + ["SIGKILL"] * (len(signals) > 1 and chance.random() < 0.3),
            times_out=chance.random() < 0.3,
            open_files=open_files if chance.random() < 0.3 else None,
            is_first_process=chance.random() < 0.25,
            has_little_memory=chance.random() < 0.15,
            transport=transport,
        )

    def tasks(self):
        # `raw` would fall back.
        action = "shell" if self.transport == "mitogen" else "raw"
        for number in range(ROUNDS):
            effect = f"echo {{{{ inventory_hostname }}}} {number}"
            yield {"name": f"target {number}", action: effect + " target >> {{ scratch }}/effects; sleep 0.03"}
            line = effect + " worker >> {{ scratch }}/effects"
            yield {"name": f"worker {number}", "debug": {"msg": "{{ lookup('pipe', line) }}"}, "vars": {"line": line}}
            yield {"name": f"compute {number}", "set_fact": {"large": "{{ 'x' * 50000 * number }}"}}
            if self.times_out and number == 0:
                command = effect + " slow >> {{ scratch }}/effects; sleep 600"
                yield {"name": "slow 0", action: command, "timeout": 1, "when": "number == 2"}
        # The gate never opens, so a signal that is lost shows as a hang. A kill may get the jobs past the first.
        for number in range(2 if self.signals else 0):
            yield {"name": f"gate {number}", action: GATE}

    def prepare(self):
        heed_signals()
        if self.open_files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (self.open_files, self.open_files))
        if self.has_little_memory and psutil.LINUX:
            resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


def events_so_far(running):
    return len(whole_lines(running.folder / "events.jsonl"))


def starts_so_far(running):
    return sum(event["event"] == "runner_on_start" for event in running.events)


def await_moment(running, scratch, chance, most_events):
    moment = events_so_far(running) + chance.randint(0, most_events)
    while running.process.poll() is None and events_so_far(running) < moment and not any(scratch.glob("*.arrived")):
        time.sleep(0.01)
    time.sleep(chance.uniform(0, 0.02))


def own_pid(process):
    """As the process itself sees it."""
    status = Path(f"/proc/{process.pid}/status")
    return int(re.search(r"NSpid:.*\s(\d+)\n", status.read_text())[1]) if psutil.LINUX else process.pid


def kill_one(running, controller, chance):
    """Give the victim's own pid once the controller has noticed, or None if the run ended first."""
    names = ("myelin mux", title(controller))
    while running.process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            alive = [child for child in controller.children() if title(child).startswith(names)]
            if alive and is_running((victim := chance.choice(alive)).pid):
                pid = own_pid(victim)
                victim.kill()
                wait_until(lambda: running.process.poll() is not None or not victim.is_running(), "its burial")
                return pid
        time.sleep(0.01)
    return None


def stop(running, controller, names, chance):
    """Give the number of jobs that had started when the first signal had been sent."""
    started = None
    for name in names:
        # The first process has no group of its own.
        send = chance.choice((os.kill, os.killpg)) if controller.pid == running.pid and name != "SIGKILL" else os.kill
        if running.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                send(controller.pid, signal.Signals[name])
        started = starts_so_far(running) if started is None else started
        time.sleep(chance.choice((0.002, 0.02, 0.2)) * chance.random())
    return started


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=() if seed in USUAL_SEEDS else pytest.mark.long) for seed in range(400)]
)
def test_chaos(make_project, leftovers, seed):
    chance = random.Random(seed)
    plan = Plan.draw(seed, chance)
    print(plan)
    if plan.transport == "mitogen":
        pytest.importorskip("mitogen")
    project = make_project(hosts=3, forks=plan.forks)
    site = play(project, *plan.tasks(), ignore_errors=True, ignore_unreachable=True)
    how = {"preexec_fn": plan.prepare, **using(plan.way, MYELIN_TRANSPORT=plan.transport)}
    if plan.is_first_process:
        running, pid = start_as_first_process(project, "ansible-playbook", site, **how)
    else:
        running = project.start("ansible-playbook", site, **how)
        pid = running.pid
    controller = psutil.Process(pid)
    running.wait_for("TASK [")
    victims = set()
    for _ in range(plan.kills):
        await_moment(running, project.scratch, chance, 10)
        victims.add(kill_one(running, controller, chance))
    victims.discard(None)
    if plan.signals:
        await_moment(running, project.scratch, chance, 40)
        started = stop(running, controller, plan.signals, chance)
    run = running.wait(60)
    assert_gone(leftovers.processes())

    jobs = collections.Counter((host, task["name"]) for host in project.hosts for task in plan.tasks())
    starts, finals = (
        collections.Counter((e["host"], e["task"]) for e in run.events if e["event"] in names)
        for names in (["runner_on_start"], FINAL_EVENTS)
    )
    failed = failures(run)
    effects = collections.Counter(
        (host, f"{place} {number}") for host, number, place in map(str.split, whole_lines(project.scratch / "effects"))
    )
    assert set(effects.values()) <= {1}
    assert {job for job in finals if job[1].startswith(("target", "worker"))} - set(failed) <= set(effects)
    if plan.signals:
        assert run.exit_code != 0
        assert finals <= starts <= jobs
        # One may have been on its way.
        assert starts.total() <= started + 1
        if len(plan.signals) > 1:
            # A further signal can end the controller when no other process is left to remove its folders.
            leftovers.allow_files("myelin-*")
    else:
        run.expect(0)
        assert starts == finals == jobs
        assert victims
        assert bool(run.report["transports"]["mitogen"]) == (plan.transport == "mitogen")
        assert (("h2", "slow 0") in failed) == plan.times_out

    for (_, task), message in failed.items():
        blamed = re.search(r"process (\d+),", message)
        is_timeout = task == "slow 0" and re.search("expected time frame|[Tt]imed out", message)
        assert is_timeout or (blamed and int(blamed[1]) in victims), message
    print(f"{plan.way}: {len(victims)} killed, {len(failed)} job(s) failed")
