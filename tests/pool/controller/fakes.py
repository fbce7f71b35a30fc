"""A world for the pool to schedule in: a clock, a queue and workers that do only what a seed says."""

import collections
import errno
import itertools
import pickle
import random
import signal
from types import SimpleNamespace

from ansible_myelin._pool import limits
from ansible_myelin._pool.controller import memory, models, ordering, pacing, proc
from ansible_myelin._pool.controller import workers as worker_set
from ansible_myelin._pool.jobs import Assignment, Job, Lane, Signal, Verdict, tag_for
from ansible_myelin._pool.reasons import Reason

MIB = 1 << 20


class FakeJob(Job):
    def __init__(self, world, kind, lane=Lane.THREAD, seconds=0.01, *, computes=False, spins=False, gains=0):
        self.world, self.kind, self.needs, self.seconds, self.gains = world, kind, lane, seconds, gains
        self.waits, self.is_ordered = not computes, computes
        self.spins = spins
        self.runs = 0
        self.first_started = self.finished_at = None
        self.is_excused = False

    def assign(self, most_shared, needed):
        if needed and needed.lane is Lane.FORK:
            return needed
        if Lane.FORK in (most_shared, self.needs) or self.world.mishap():
            return Assignment(Lane.FORK, Reason.UNPICKLABLE)
        lane = Lane.PERSISTENT if needed or self.needs is Lane.PERSISTENT else most_shared
        return Assignment(lane, None, self.world.journal, b"")

    inherited = None


class FakeWorker:
    """Has what the pool uses of a Worker. Its process is a set of events in the world's future."""

    def __init__(self, world, lane, journal):
        self.world, self.lane, self.journal = world, lane, journal
        self.channel = next(world.numbers)
        self.jobs = {}
        self.stopping, self.is_new, self.is_alive = False, True, True
        self.busy_since = self.signed = self.private = self.last_beginning = 0
        self.receipt = SimpleNamespace(covers=lambda ticket: self.signed >= ticket)
        self.child = SimpleNamespace(pid=self.channel, wait=lambda: self.status, _signal=self.die)

    def why_outdated(self, journal):
        return None if journal is self.journal else Reason.INVENTORY_CHANGED

    def give(self, job, description, since):
        assert not self.stopping
        assert self.lane is Lane.THREAD or not self.jobs
        assert self.lane is job.lane
        self.jobs[job.ticket] = job
        job.first_started = job.first_started or job.started
        self.world.note_start()
        # A worker reads its jobs in order, and a new one is slow to begin.
        self.last_beginning = max(self.last_beginning, self.world.now) + (0.03 if self.is_new else 0.001)
        self.at(self.last_beginning, self.begin, job, job.ticket)
        if self.world.mishap():
            self.at(self.world.now + self.world.random.uniform(0, 0.06 + job.seconds), self.crash)

    def retire(self):
        self.stopping = True
        if not self.jobs:
            self.at(self.world.now + 0.002, self.die, 0)

    def at(self, when, action, *args):
        self.world.future.append((when, lambda: self.is_alive and action(*args)))

    def say(self, kind, ticket, payload):
        self.world.arrived.append((self.channel, tag_for(kind, ticket), pickle.dumps(payload)))

    def begin(self, job, ticket):
        self.signed = ticket
        if self.lane is not Lane.FORK and self.world.mishap():
            wanted = (Lane.PERSISTENT, None) if self.lane is Lane.THREAD else (Lane.FORK, Reason.VARIABLES_FAILED)
            self.say(Signal.RETURNED, ticket, (*wanted, Reason.PROCESS_CHANGED if self.world.mishap() else None))
            return
        job.runs += 1
        self.say(Signal.ACTING, ticket, None)
        self.say(Signal.MESSAGE, ticket, "began")
        if job.is_ordered and self.world.mishap():
            job.is_excused = True
            self.say(Signal.WAITING, ticket, None)
        if job.takes_turns:
            self.say(Signal.TURN, ticket, None)
        else:
            self.send(Signal.REPLY, ticket)

    def send(self, kind, ticket, payload=b""):
        job = self.jobs[ticket]
        self.at(self.world.now + job.seconds, self.finish, job, ticket)

    def finish(self, job, ticket):
        job.finished_at = self.world.now
        self.private += job.gains
        verdict = Verdict(waited=job.waits)
        if self.world.mishap():
            verdict.retire, verdict.tainted = Reason.LEFTOVERS, self.world.random.random() < 0.5
        self.say(Signal.FINAL, ticket, (verdict, b"result"))
        if self.lane is Lane.FORK:
            self.at(self.world.now + 0.002, self.die, 0)

    def crash(self):
        if self.world.random.random() < 0.5:
            self.die(signal.SIGKILL)
        else:
            # It closes its channel and lives on.
            self.world.arrived.append((self.channel, 0, None))
            self.say = lambda *_: None

    def die(self, number):
        if self.is_alive:
            self.is_alive, self.status = False, -number
            self.world.arrived.append((self.channel, None, None))


class World:
    """`risk` is the chance of each thing that can go wrong. The other keywords are the system's limits."""

    def __init__(self, monkeypatch, name, forks, *, seed=0, risk=0.0, workers=1000, jobs=1000, threads=1000):
        self.random, self.risk = random.Random(seed), risk
        self.now = 1000.0
        self.numbers = itertools.count(1)
        self.journal = object()
        self.future, self.arrived, self.warnings = [], [], []
        self.workers = {}
        self.most = collections.Counter()
        self.results = []
        self.ended_at = {}

        clock = SimpleNamespace(monotonic=lambda: self.now)
        native = SimpleNamespace(ResultQueue=lambda: self, process_clock=int, end_descendants=lambda *_, **__: None)
        for module, replacements in {
            models: {"time": clock, "_native": native},
            worker_set: {"time": clock, "_native": native, "Worker": self._fork},
            pacing: {"time": clock},
            ordering: {"time": clock},
            memory: {"cgroups": SimpleNamespace(free_memory=lambda: None)},
            proc: {
                "is_runnable": lambda pid: any(job.spins for job in self.workers[pid].jobs.values()),
                "activity": lambda pid: (self.workers[pid].private,) * 2,
                "private_bytes": lambda _, resident: resident,
            },
            limits: {
                "cpu_count": lambda: 2,
                "raise_descriptor_limit": lambda *_: None,
                "for_workers": lambda _: limits.Room(workers, "few descriptors"),
                "for_jobs": lambda _: limits.Room(jobs, "few processes"),
                "for_job_threads": lambda _: limits.Room(threads, "little address space"),
            },
        }.items():
            for attribute, replacement in replacements.items():
                monkeypatch.setattr(module, attribute, replacement)
        self.forks = forks
        self.model = models.BY_NAME[name](None, forks, self.warnings.append)
        self.model.expect(forks)

    @property
    def alive(self):
        return [worker for worker in self.workers.values() if worker.is_alive]

    def mishap(self):
        return self.random.random() < self.risk

    def _fork(self, queue, main, first, lane, journal):
        # With no worker at all, a failed fork rightly ends the run.
        if self.alive and self.mishap():
            raise OSError(errno.EAGAIN, "no more processes")
        worker = FakeWorker(self, lane, journal)
        self.workers[worker.channel] = worker
        return worker

    def note_start(self):
        loads = [len(worker.jobs) for worker in self.alive]
        self.most |= collections.Counter(workers=len(loads), jobs=sum(loads), threads=max(loads, default=0))

    def _poll(self, timeout):
        deadline = self.now + timeout
        while not self.arrived:
            event = min(self.future, key=lambda event: event[0], default=None)
            if event is None or event[0] > deadline:
                # No real wait is over in no time.
                self.now = deadline + 1e-6
                break
            self.future.remove(event)
            self.now = max(self.now, event[0])
            event[1]()
        arrived, self.arrived = self.arrived, []
        return arrived

    def wait(self):
        for result in self.model.get_results(1.0):
            self.results.append(result)
            if result.verdict:
                self.ended_at[result.job] = self.now
        if self.alive and self.mishap() and self.mishap():
            self.random.choice(self.alive).crash()

    def wait_until(self, condition):
        for _ in range(10_000):
            if condition():
                return
            self.wait()
        raise AssertionError("the pool hangs")

    def run(self, jobs):
        """As a strategy does: a job waits for one of `forks` slots, and then for its start."""
        before = len(self.ended_at)
        for number, job in enumerate(jobs, before):
            self.wait_until(lambda number=number: number - len(self.ended_at) < self.forks)
            if self.mishap():
                self.journal = object()
            self.model.put_job(job)
            self.wait_until(lambda: not self.model.has_backlog)
        self.wait_until(lambda: len(self.ended_at) == before + len(jobs))

    def rest(self, seconds):
        end = self.now + seconds
        self.wait_until(lambda: self.now >= end)
