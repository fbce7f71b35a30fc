"""The pool's promises, whatever dies when."""

import collections
import itertools
import random

import pytest

from ansible_myelin._pool.controller import ordering
from ansible_myelin._pool.jobs import Lane, NoWorkerError
from ansible_myelin._pool.reasons import Reason
from tests.pool.controller.fakes import MIB, FakeJob, FakeWorker, World

MODELS = ["pool", "threading", "forking"]
SEEDS = range(150)


def seeded_run(monkeypatch, model, seed):
    choose = random.Random(seed).choice
    limits = {name: choose([1, 3, 1000, 1000]) for name in ("workers", "jobs", "threads")}
    world = World(monkeypatch, model, choose([1, 2, 5, 16]), seed=seed, risk=choose([0, 0.03, 0.1]), **limits)
    jobs = []
    for kind in range(5):
        computes, lane = choose([True, False]), choose([Lane.THREAD, Lane.THREAD, Lane.PERSISTENT, Lane.FORK])
        takes_turns = computes and choose([True, False, False])
        for _ in range(choose([1, 4, 20])):
            seconds, gains = choose([0.001, 0.001, 0.02, 0.3, 0.3, 12]), choose([0, 0, 0, 90 * MIB])
            jobs.append(
                FakeJob(world, kind, lane, seconds, computes=computes, spins=choose([True, False]), gains=gains)
            )
            jobs[-1].takes_turns = takes_turns
    world.run(jobs)
    # Long enough for a second result, if one were coming.
    world.rest(15)
    return world, jobs, limits


@pytest.fixture(params=MODELS, scope="module")
def runs(request):
    with pytest.MonkeyPatch.context() as monkeypatch:
        return {seed: seeded_run(monkeypatch, request.param, seed) for seed in SEEDS}


def test_every_job_ends_exactly_once_and_none_runs_twice(runs):
    deaths = 0
    for seed, (world, jobs, _) in runs.items():
        endings = [result for result in world.results if result.verdict]
        assert collections.Counter(result.job for result in endings) == dict.fromkeys(jobs, 1), seed
        for job, payload, verdict in endings:
            assert [result for result in world.results if result.job is job][-1].verdict, seed
            assert job.runs <= 1 if verdict.failure else (job.runs, payload) == (1, b"result"), seed
            assert world.risk or not verdict.failure, seed
            deaths += bool(verdict.failure)
    assert deaths > 20


def test_no_more_run_at_once_than_forks_and_the_limits_allow(runs):
    for seed, (world, _, limits) in runs.items():
        assert world.most["jobs"] <= world.forks, seed
        assert all(world.most[name] <= most for name, most in limits.items()), seed
        assert len(world.warnings) <= 1, seed
        if not world.risk and min(limits.values()) >= world.forks:
            assert world.warnings == [], seed
    assert max(world.most["jobs"] for world, _, _ in runs.values()) == 16


def test_every_job_that_leaves_the_kept_workers_has_a_reason(runs):
    for seed, (_, jobs, _) in runs.items():
        for job in jobs:
            assert isinstance(job.reason, Reason) == (job.lane in (Lane.FORK, Lane.RETIRE)), seed


def test_results_of_computing_jobs_come_in_order_unless_one_is_overdue(runs):
    reordered = 0
    for seed, (world, jobs, _) in runs.items():
        place = {job: number for number, job in enumerate(world.ended_at)}
        ordered = [job for job in jobs if job.is_ordered and not job.is_excused]
        for earlier, later in itertools.combinations(ordered, 2):
            if earlier.kind == later.kind and earlier.finished_at and later.finished_at:
                if place[later] < place[earlier]:
                    assert world.ended_at[later] >= earlier.first_started + ordering.PATIENCE, seed
                else:
                    reordered += later.finished_at < earlier.finished_at
    assert reordered > 20


def test_no_result_is_held_back_for_long(runs):
    for seed, (world, jobs, _) in runs.items():
        for job in jobs:
            if job.finished_at and not world.risk:
                assert world.ended_at[job] - job.finished_at <= ordering.PATIENCE + 0.01, seed


def test_at_rest_only_the_warmest_workers_stay(runs):
    assert all(len(world.alive) <= 2 for world, _, _ in runs.values())


@pytest.mark.parametrize("model", MODELS)
def test_workers_that_all_die_as_they_start_end_the_run(monkeypatch, model):
    world = World(monkeypatch, model, 4)
    monkeypatch.setattr(FakeWorker, "begin", lambda worker, *_: worker.die(9))
    with pytest.raises(NoWorkerError, match="keep dying as they start"):
        world.run([FakeJob(world, "task")])


def test_full_threaded_workers_are_joined_by_more(monkeypatch):
    world = World(monkeypatch, "threading", 40, threads=8)
    world.run([FakeJob(world, "task", seconds=5) for _ in range(40)])
    assert world.most == {"workers": 5, "jobs": 40, "threads": 8}
    [warning] = world.warnings
    assert "little address space" in warning


def test_idle_workers_go_after_a_while(monkeypatch):
    world = World(monkeypatch, "pool", 8)
    world.run([FakeJob(world, "task", seconds=1) for _ in range(8)])
    world.rest(5)
    assert len(world.alive) == 8
    world.rest(7)
    assert len(world.alive) == 2
    assert world.model.workers_replaced == {Reason.IDLE: 6}


@pytest.mark.parametrize(("forks", "replaced"), [(8, 0), (40, 24)])
def test_a_forked_task_costs_only_the_idle_workers_that_there_is_no_room_for(monkeypatch, forks, replaced):
    world = World(monkeypatch, "pool", forks)
    world.run([FakeJob(world, "kept", seconds=1) for _ in range(forks)])
    world.run([FakeJob(world, "forked", Lane.FORK, seconds=1) for _ in range(forks)])
    assert world.model.workers_replaced[Reason.IDLE] == replaced


@pytest.mark.parametrize(("gain", "replaced"), [(30, 0), (100, 21)])
def test_memory_is_budgeted_for_the_pool_as_a_whole(monkeypatch, gain, replaced):
    world = World(monkeypatch, "pool", 24)
    world.run([FakeJob(world, "task", seconds=1, gains=gain * MIB) for _ in range(24)])
    world.rest(1)
    assert world.model.workers_replaced[Reason.MEMORY] == replaced
    assert len(world.alive) == 24 - replaced


@pytest.mark.parametrize(("spins", "seconds", "are_held"), [(True, 0.5, True), (False, 0.5, False), (True, 30, False)])
def test_slow_jobs_are_held_to_one_for_each_cpu_only_while_they_use_it(monkeypatch, spins, seconds, are_held):
    world = World(monkeypatch, "pool", 16)
    world.run([FakeJob(world, 0, seconds=seconds, computes=True, spins=spins) for _ in range(8)])
    assert (world.most["jobs"] == 2) == are_held
