"""The process models, behind one interface: put a job, get results, clean up.

A worker's half of the interface, getting a job and putting a result, is `Port`.
"""

import collections
import itertools
import math
import pickle
import signal
import time
from collections.abc import Callable, Hashable

from ansible_myelin import _native
from ansible_myelin._pool import limits
from ansible_myelin._pool.children import describe_exit
from ansible_myelin._pool.companions import Companion, companions
from ansible_myelin._pool.controller.handle import Worker
from ansible_myelin._pool.controller.ordering import PATIENCE, Ordering
from ansible_myelin._pool.controller.pacing import Pacer
from ansible_myelin._pool.controller.workers import WorkerSet
from ansible_myelin._pool.jobs import (
    Assignment,
    Job,
    Lane,
    NoWorkerError,
    Result,
    Signal,
    Verdict,
    WorkerMain,
    split_tag,
)
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.reasons import Reason

# This many new workers in a row that die before they begin a job end the run.
_MOST_FAILED_STARTS = 5


class ProcessModel:
    """Everything happens in the caller's thread, so the controller never forks while a thread of ours holds a lock."""

    most_shared_lane: Lane

    def __init__(self, main: WorkerMain, forks: int, warn: Callable[[str], None]) -> None:
        self._queue = _native.ResultQueue()
        self._workers = WorkerSet(self._queue, main, forks, warn)
        self._cpus = limits.cpu_count()
        self._pacer = Pacer(self._cpus)
        self._ordering = Ordering()
        self._tickets = itertools.count(1)
        self._backlog: collections.deque[Job] = collections.deque()
        self._held_for: float | None = None
        # Lanes that earlier jobs of a kind turned out to need.
        self._needed_lanes: dict[Hashable, Assignment] = {}
        # Jobs in kept workers that have had no effect yet, the latest last.
        self._returnable: dict[Job, None] = {}
        self._failed_starts = 0
        self._companions: dict[int, Companion] = {}

    @property
    def workers_started(self) -> int:
        return self._workers.started

    @property
    def workers_replaced(self) -> collections.Counter[Reason]:
        return self._workers.replaced

    @property
    def has_backlog(self) -> bool:
        """Whether a job is waiting for a worker. `get_results` starts it when it can."""
        return bool(self._backlog)

    @property
    def seconds_to_stay_still(self) -> float:
        """How long a job may still be handed back. Its fork must not see results that came after the job began."""
        latest = next(reversed(self._returnable), None)
        return max(0.0, latest.started + PATIENCE - time.monotonic()) if latest else 0.0

    def expect(self, jobs_at_once: int) -> None:
        """Make room for this many, and warn now if the limit on open files will not allow them."""
        self._workers.expect(jobs_at_once, 0)
        self._workers.warn_if_short_of(jobs_at_once)

    def put_job(self, job: Job) -> None:
        self._ordering.add(job)
        self._backlog.append(job)
        self._dispatch()

    def get_results(self, timeout: float, *, has_more_jobs: bool = False) -> list[Result]:
        """Wait once. Each job's results come in order, and end with exactly one that has a verdict.

        `has_more_jobs` means that the caller would by now have forked further jobs, so no job is given its turn.
        """
        # Jobs that await their turn hold workers, so give turns early if a queued job has no worker.
        if still := self.seconds_to_stay_still:
            timeout = min(timeout, still)
        elif not has_more_jobs or (self._backlog and self._held_for is None):
            for job in self._ordering.take_turns():
                self.reply(job, b"")
        self._watch_companions()
        if self._backlog and self._held_for is not None:
            timeout = min(timeout, self._held_for)
        timeout = min(timeout, self._ordering.seconds_left())
        results: list[Result] = []
        for channel, tag, payload in self._queue._poll(timeout):
            if worker := self._workers.by_channel.get(channel):
                if tag is None:
                    self._on_exit(worker, results)
                elif payload is not None:
                    self._on_frame(worker, tag, payload, results)
                elif worker.jobs:
                    # Its channel has closed, so it can never report. If it is exiting, this does not change its status.
                    worker.child._signal(signal.SIGKILL)
                else:
                    self._workers.retire(worker, Reason.DIED)
            elif tag is None and channel in self._companions:
                self._companions.pop(channel).replace()
        results = self._ordering.release(results)
        self._dispatch()
        self._workers.let_idle_go(keep=self._cpus)
        return results

    def reply(self, job: Job, payload: bytes) -> None:
        for worker in self._workers.by_channel.values():
            if job.ticket in worker.jobs:
                worker.send(Signal.REPLY, job.ticket, payload)

    def wake(self) -> None:
        """From any thread: make `get_results` return."""
        self._queue._wake()

    def clean_up(self, reason: Reason | None = None) -> None:
        """End every worker. Jobs that are still running are killed."""
        self._backlog.clear()
        self._workers.stop_all(reason)

    def _watch_companions(self) -> None:
        if len(self._companions) < len(companions.processes):
            for companion in companions.processes:
                if companion not in self._companions.values():
                    channel = self._queue.writer()._channel
                    self._queue._watch(channel, companion.child)
                    self._companions[channel] = companion

    def _dispatch(self) -> None:
        while self._backlog:
            job = self._backlog[0]
            self._held_for = self._pacer.delay(job) or None
            if self._held_for or not self._start(job):
                return
            self._backlog.popleft()

    def _start(self, job: Job) -> bool:
        if not self._workers.has_room_for_job():
            return False
        job.lane, job.reason, journal, description = job.assign(self.most_shared_lane, self._needed_lanes.get(job.kind))
        job.ticket = next(self._tickets)
        job.started = time.monotonic()
        since = _native.process_clock()
        worker = self._worker_for(job, journal) if journal else self._workers.start(job, Lane.FORK, None)
        if worker is None:
            return False
        self._workers.give(worker, job, description, since)
        if journal:
            self._returnable[job] = None
            self._pacer.started(job, worker.child.pid, on_new_worker=worker.is_new)
        return True

    def _worker_for(self, job: Job, journal: Journal) -> Worker | None:
        return self._workers.take_idle(journal) or self._workers.start(job, Lane.PERSISTENT, journal)

    def _on_frame(self, worker: Worker, tag: int, payload: bytes, results: list[Result]) -> None:
        kind, ticket = split_tag(tag)
        if kind == Signal.MESSAGE:
            results.append(Result(worker.jobs.get(ticket), payload))
            return
        if (job := worker.jobs.get(ticket)) is None:
            # A process that the job forked went on to report as well.
            return
        self._returnable.pop(job, None)
        if kind == Signal.WAITING:
            self._ordering.excuse(job)
        elif kind == Signal.TURN:
            self._ordering.await_turn(job)
        elif kind != Signal.ACTING:
            self._on_end(worker, worker.jobs.pop(ticket), kind, payload, results)

    def _on_end(self, worker: Worker, job: Job, kind: int, payload: bytes, results: list[Result]) -> None:
        self._failed_starts = 0
        if kind == Signal.RETURNED:
            lane, reason, retire = pickle.loads(payload)
            self._note_need(job, lane, reason)
            if retire:
                self._workers.retire(worker, retire)
            self._start_again(job)
        else:
            verdict, result = pickle.loads(payload)
            if verdict.tainted:
                self._note_need(job, Lane.FORK, verdict.retire)
            if verdict.retire and job.lane is not Lane.FORK:
                job.lane, job.reason = Lane.RETIRE, verdict.retire
                self._workers.retire(worker, verdict.retire)
            elif self._workers.is_over_budget(worker):
                job.lane, job.reason = Lane.RETIRE, Reason.MEMORY
            self._pacer.ended(job, verdict)
            results.append(Result(job, result, verdict))
        self._workers.release(worker)

    def _note_need(self, job: Job, lane: Lane, reason: Reason | None) -> None:
        if lane is Lane.FORK or job.kind not in self._needed_lanes:
            self._needed_lanes[job.kind] = Assignment(lane, reason)

    def _on_exit(self, worker: Worker, results: list[Result]) -> None:
        ending = describe_exit(self._workers.reap(worker))
        for ticket, job in worker.jobs.items():
            self._returnable.pop(job, None)
            if worker.receipt.covers(ticket):
                self._pacer.ended(job, None)
                results.append(Result(job, None, Verdict(failure=ending)))
            else:
                self._start_again(job)
        if worker.jobs and not worker.receipt.covers(1):
            self._failed_starts += 1
            if self._failed_starts >= _MOST_FAILED_STARTS:
                raise NoWorkerError(
                    f"Workers keep dying as they start: the last of {self._failed_starts}, "
                    f"process {worker.child.pid}, {ending}."
                )

    def _start_again(self, job: Job) -> None:
        """Only for a job that has done nothing."""
        self._pacer.ended(job, None)
        self._backlog.appendleft(job)


class Forking(ProcessModel):
    most_shared_lane = Lane.FORK


class Pool(ProcessModel):
    most_shared_lane = Lane.PERSISTENT


class Threading(ProcessModel):
    most_shared_lane = Lane.THREAD

    def __init__(self, main: WorkerMain, forks: int, warn: Callable[[str], None]) -> None:
        super().__init__(main, forks, warn)
        self._width = min(forks, self._cpus)
        # Each threaded worker, and the jobs that its own limits have room for.
        self._hosts: dict[Worker, int] = {}

    def expect(self, jobs_at_once: int) -> None:
        self._workers.expect(jobs_at_once, math.ceil(jobs_at_once / self._width))
        self._workers.warn_if_short_of(min(jobs_at_once, self._width))

    def _worker_for(self, job: Job, journal: Journal) -> Worker | None:
        if job.lane is not Lane.THREAD:
            return super()._worker_for(job, journal)
        for worker in self._hosts:
            if reason := worker.why_outdated(journal):
                self._workers.retire(worker, reason)
        self._hosts = {worker: size for worker, size in self._hosts.items() if not worker.stopping}
        with_room = (worker for worker, size in self._hosts.items() if len(worker.jobs) < size)
        least_busy = min(with_room, key=lambda worker: len(worker.jobs), default=None)
        if least_busy is not None and not (least_busy.jobs and len(self._hosts) < self._width):
            return least_busy
        room = limits.for_job_threads(len(self._workers.by_channel))
        # These limits bind each process apart, so more workers make up for them. A worker may also be full only
        # because it was forked before the limit was raised.
        if len(self._hosts) >= self._width and room.size <= max(self._hosts.values()):
            self._workers.warn("fewer jobs in each worker", room)
        if started := self._workers.start(job, Lane.THREAD, journal):
            self._hosts[started] = room.size
        return started or least_busy


BY_NAME: dict[str, type[ProcessModel]] = {"pool": Pool, "forking": Forking, "threading": Threading}
