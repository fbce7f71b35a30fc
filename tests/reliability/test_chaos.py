"""Seeded runs, while their workers and muxes are killed at random moments."""

import collections
import contextlib
import random
import re
import time

import psutil
import pytest

from tests.reliability.tools import (
    WAYS,
    assert_gone,
    children,
    failures,
    play,
    using,
)
from tests.support.leftovers import is_running
from tests.support.run import FINAL_EVENTS, whole_lines

USUAL_SEEDS = (0, 6, 9)
ROUNDS = 2
# Fewer than the number of deaths at start that ends a run.
MOST_KILLS = 4


def tasks():
    for number in range(ROUNDS):
        effect = f"echo {{{{ inventory_hostname }}}} {number}"
        yield {"name": f"target {number}", "raw": effect + " target >> {{ scratch }}/effects; sleep 0.03"}
        command = effect + " worker >> {{ scratch }}/effects"
        yield {"name": f"worker {number}", "debug": {"msg": "{{ lookup('pipe', line) }}"}, "vars": {"line": command}}
        yield {"name": f"compute {number}", "set_fact": {"large": "{{ 'x' * 50000 * number }}"}}


def events_so_far(running):
    return len(whole_lines(running.folder / "events.jsonl"))


def kill_at_random(running, chance):
    """Give the pids that were killed."""
    victims = set()
    for _ in range(chance.randint(2, MOST_KILLS)):
        moment = events_so_far(running) + chance.randint(0, 10)
        while running.process.poll() is None and events_so_far(running) < moment:
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.02))
        while running.process.poll() is None:
            alive = [child for child in children(running, "myelin ") if child.pid not in victims]
            with contextlib.suppress(psutil.NoSuchProcess):
                if alive and is_running((victim := chance.choice(alive)).pid):
                    victim.kill()
                    victims.add(victim.pid)
                    break
            time.sleep(0.01)
    return victims


@pytest.mark.timeout(90)
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=() if seed in USUAL_SEEDS else pytest.mark.long) for seed in range(300)]
)
def test_chaos(make_project, leftovers, seed):
    way, chance = WAYS[seed % len(WAYS)], random.Random(seed)
    project = make_project(hosts=3, forks=chance.randint(1, 3))
    site = play(project, *tasks(), ignore_errors=True, ignore_unreachable=True)
    running = project.start("ansible-playbook", site, **using(way))
    running.wait_for("TASK [")
    victims = kill_at_random(running, chance)
    run = running.wait(60).expect(0)
    assert_gone(leftovers.processes())

    jobs = collections.Counter((host, task["name"]) for host in project.hosts for task in tasks())
    for names in (["runner_on_start"], FINAL_EVENTS):
        assert collections.Counter((e["host"], e["task"]) for e in run.events if e["event"] in names) == jobs

    failed = failures(run)
    effects = collections.Counter(
        (host, f"{place} {number}") for host, number, place in map(str.split, whole_lines(project.scratch / "effects"))
    )
    assert set(effects.values()) <= {1}
    assert {job for job in jobs if "compute" not in job[1]} - set(failed) <= set(effects)

    assert victims
    for message in failed.values():
        blamed = re.search(r"process (\d+),", message)
        assert blamed and int(blamed[1]) in victims, message
    print(f"{way}: {len(victims)} killed, {len(failed)} job(s) failed")
