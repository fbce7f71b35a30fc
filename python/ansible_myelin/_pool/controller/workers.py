"""The set of worker processes: starting them within the system's limits, and ending them."""

import collections
import logging
import time
from collections.abc import Callable

from ansible_myelin import _native
from ansible_myelin._pool import limits
from ansible_myelin._pool.controller.handle import Worker, end_all
from ansible_myelin._pool.controller.memory import Budget
from ansible_myelin._pool.jobs import Job, Lane, NoWorkerError, WorkerMain
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.reasons import Reason

_log = logging.getLogger(__name__)
# After this long, the cost of forking again is small beside the time that the worker's memory was held for.
_IDLE_SECONDS = 10.0
# Processes allowed beyond `forks`, so that idle kept workers survive a task whose jobs are forked.
_SPARE = 16


class WorkerSet:
    def __init__(self, queue: _native.ResultQueue, main: WorkerMain, forks: int, warn: Callable[[str], None]) -> None:
        self._queue = queue
        self._main = main
        self._forks = forks
        self._warn = warn
        self._has_warned = False
        limits.spare_address_space()
        self._budget = Budget()
        self.by_channel: dict[int, Worker] = {}
        # Kept workers with no job and since when, the most recently used last.
        self._idle: dict[Worker, float] = {}
        self._for_workers = self._for_jobs = self._after_failure = limits.UNLIMITED
        self._is_measured = False
        self.started = 0
        # Kept workers that went before the end.
        self.replaced: collections.Counter[Reason] = collections.Counter()

    @property
    def _ceiling(self) -> limits.Room:
        return min(self._for_workers, self._for_jobs, self._after_failure)

    def expect(self, workers: int, threads_in_each: int) -> None:
        """Prepare for a play, which may need this many."""
        limits.raise_descriptor_limit(workers, threads_in_each)
        # The rest is measured at the play's first job, when its strategy has started what it needs.
        self._is_measured = False

    def warn_if_short_of(self, workers: int) -> None:
        if (room := limits.for_workers(len(self.by_channel))).size < workers:
            self.warn("fewer workers", room)

    def warn(self, what: str, room: limits.Room) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._warn(f"Myelin runs {what} than forks asks for, because of {room.cause}. Raise that limit.")

    def has_room_for_job(self) -> bool:
        """Jobs on threads start commands too, so counting workers is not enough."""
        if not self._is_measured:
            self._is_measured = True
            self._for_workers = limits.for_workers(len(self.by_channel))
            self._for_jobs = limits.for_jobs(len(self.by_channel))
        most = self._for_jobs.size
        if most >= self._forks or sum(len(worker.jobs) for worker in self.by_channel.values()) < most:
            return True
        self.warn("fewer jobs at once", self._for_jobs)
        return False

    def take_idle(self, journal: Journal) -> Worker | None:
        for worker in reversed(list(self._idle)):
            if worker.lane is Lane.PERSISTENT:
                if (reason := worker.why_outdated(journal)) is None:
                    return worker
                self.retire(worker, reason)
        return None

    def give(self, worker: Worker, job: Job, description: bytes | None, since: int) -> None:
        self._idle.pop(worker, None)
        worker.give(job, description, since)

    def start(self, first: Job, lane: Lane, journal: Journal | None) -> Worker | None:
        """Start a worker. None means that there will be room after some other worker's next event."""
        ceiling = self._ceiling.size
        coldest = next((worker for worker in self._idle if worker.lane is Lane.PERSISTENT), None)
        if coldest and len(self.by_channel) >= min(self._forks + _SPARE, ceiling):
            self.retire(coldest, Reason.LIMIT if len(self.by_channel) >= ceiling else Reason.IDLE)
        if len(self.by_channel) < ceiling:
            try:
                worker = Worker(self._queue, self._main, first, lane, journal)
            except OSError as error:
                self._lower_ceiling(error)
            else:
                self.by_channel[worker.channel] = worker
                self.started += 1
                return worker
        if self._ceiling.size < self._forks:
            self.warn("fewer workers", self._ceiling)
        # A worker that neither has a job nor is leaving would never make room.
        if self._idle:
            self.retire(next(iter(self._idle)), Reason.LIMIT)
        return None

    def _lower_ceiling(self, error: OSError) -> None:
        cause = limits.cause_of(error)
        if not self.by_channel:
            raise NoWorkerError(f"Myelin cannot start any worker, because of {cause}.") from error
        # Half, to leave room for the commands that the workers run.
        self._after_failure = limits.Room(max(1, len(self.by_channel) // 2), cause)
        _log.debug("at most %d workers from now on: %s", self._after_failure.size, error)

    def is_over_budget(self, worker: Worker) -> bool:
        """Count what `worker` has gained in a job. If the pool has too much, the largest go: is it one of them?"""
        if worker.stopping or worker.lane is Lane.FORK:
            return False
        if leaving := self._budget.charge(worker.child.pid, len(worker.jobs)):
            for other in self.by_channel.values():
                if other.child.pid in leaving:
                    self.retire(other, Reason.MEMORY)
        return worker.child.pid in leaving

    def release(self, worker: Worker) -> None:
        """One of the worker's jobs is over."""
        worker.is_new = False
        if worker.stopping or worker.lane is Lane.FORK:
            worker.retire()
        elif len(self.by_channel) > self._ceiling.size:
            self.retire(worker, Reason.LIMIT)
        elif not worker.jobs:
            self._idle[worker] = time.monotonic()

    def let_idle_go(self, keep: int) -> None:
        """Retire workers that have long had no job, but for the `keep` warmest."""
        while len(self._idle) > keep:
            worker, since = next(iter(self._idle.items()))
            if time.monotonic() - since < _IDLE_SECONDS:
                break
            self.retire(worker, Reason.IDLE)

    def retire(self, worker: Worker, reason: Reason) -> None:
        if not worker.stopping and worker.lane is not Lane.FORK:
            self.replaced[reason] += 1
        self._idle.pop(worker, None)
        self._budget.forget(worker.child.pid)
        worker.retire()

    def reap(self, worker: Worker) -> int:
        """Forget a worker that has ended, end what its jobs left, and give its status."""
        self.retire(worker, Reason.DIED)
        del self.by_channel[worker.channel]
        if worker.jobs:
            _native.end_descendants([(worker.child.pid, worker.busy_since)])
        return worker.child.wait()

    def stop_all(self, reason: Reason | None) -> None:
        workers = list(self.by_channel.values())
        if reason:
            for worker in workers:
                self.retire(worker, reason)
        self.by_channel.clear()
        self._idle.clear()
        end_all(workers)
