"""Many cheap jobs: descriptors stay flat and workers stay small. SOAK_JOBS sets how many; `-s` shows the figures."""

import contextlib
import os
import statistics
import time

import psutil
import pytest

from tests.reliability.tools import across, play, using, usual_lane, workers

JOBS = int(os.environ.get("SOAK_JOBS", "100000"))
HOSTS = 100
MIB = 1 << 20
# A worker retires once it has grown by 256 MiB.
MOST_GROWTH = 300 * MIB
SPARE_DESCRIPTORS = 16
TASKS = (
    {"set_fact": {"mark": "{{ inventory_hostname }}-{{ number }}"}},
    {"assert": {"that": "mark is string", "quiet": True}},
    {"debug": {"msg": "{{ hostvars.h1.mark }}"}},
    {"command": "true", "when": "mark == 'no'"},
)


def sample(running):
    """The controller's descriptors, and the most descriptors and memory of any worker."""
    with contextlib.suppress(psutil.Error):
        if alive := workers(running):
            most = max(worker.num_fds() for worker in alive), max(worker.memory_info().rss for worker in alive)
            return psutil.Process(running.pid).num_fds(), *most
    return None


@pytest.mark.timeout(3600)
@across(among=["pool-linear", "threading-linear"])
def test_soak(make_project, way):
    project = make_project(hosts=HOSTS, forks=4)
    tasks = TASKS * max(1, JOBS // HOSTS // len(TASKS))
    running = project.start("ansible-playbook", play(project, *tasks), **using(way, ANSIBLE_CALLBACK_PLUGINS=None))
    samples = []
    while running.process.poll() is None:
        samples.append(sample(running))
        time.sleep(0.1)
    report = running.wait().expect(0).report
    samples = list(filter(None, samples))
    tenth = max(1, len(samples) // 10)
    # The first tenth is the warm-up.
    early, late = (
        [statistics.median(c) for c in zip(*part, strict=True)]
        for part in (samples[tenth : 2 * tenth], samples[-tenth:])
    )
    peak = max(memory for *_, memory in samples)
    print(
        f"\n{way}: {sum(report['jobs'].values()):,} jobs on {report['workers_started']} workers"
        f"\n  controller's descriptors: {early[0]:.0f} early, {late[0]:.0f} late"
        f"\n  a worker's descriptors: {early[1]:.0f} early, {late[1]:.0f} late"
        f"\n  largest worker's RSS: {early[2] / MIB:.0f} MiB early, {late[2] / MIB:.0f} late, {peak / MIB:.0f} at most"
    )
    assert report["jobs"][usual_lane(way)] >= 0.99 * len(tasks) * HOSTS
    assert late[0] <= early[0] + SPARE_DESCRIPTORS
    assert late[1] <= early[1] + SPARE_DESCRIPTORS
    assert peak <= early[2] + MOST_GROWTH
