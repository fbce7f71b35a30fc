"""The set of worker processes: starting them within the system's limits, and ending them."""

import collections
import logging
from collections.abc import Callable

from ansible_myelin import _native
from ansible_myelin._pool import limits
from ansible_myelin._pool.jobs import Job, Lane, NoWorkerError
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.worker import Worker, end_all

_log = logging.getLogger(__name__)


class Crew:
    def __init__(self, queue: _native.ResultQueue, forks: int, warn: Callable[[str], None]) -> None:
        self._queue = queue
        self._forks = forks
        self._warn = warn
        self._ceiling, self._cause = limits.tightest()
        self.by_channel: dict[int, Worker] = {}
        # Persistent workers with no job, the most recently used last.
        self.idle: list[Worker] = []
        self.started = 0
        # Kept workers that went before the end.
        self.replaced: collections.Counter[Reason] = collections.Counter()

    def warn_if_short_of(self, wanted: int) -> None:
        if self._ceiling < wanted:
            self._warn(f"Myelin runs fewer workers than forks asks for, because of {self._cause}. Raise that limit.")

    def take_idle(self, journal: Journal) -> Worker | None:
        while self.idle:
            worker = self.idle.pop()
            if (reason := worker.why_outdated(journal)) is None:
                return worker
            self.retire(worker, reason)
        return None

    def hire(self, first: Job, lane: Lane, journal: Journal | None) -> Worker | None:
        """Start a worker. None means that there will be room after some other worker's next event."""
        if len(self.by_channel) >= min(self._forks, self._ceiling) and self.idle:
            self.retire(self.idle[0], Reason.LIMIT if self._ceiling < self._forks else Reason.IDLE)
        if len(self.by_channel) < self._ceiling:
            try:
                worker = Worker(self._queue, first, lane, journal)
            except OSError as error:
                self._lower_ceiling(error)
            else:
                self.by_channel[worker.channel] = worker
                self.started += 1
                return worker
        self.warn_if_short_of(self._forks)
        # A worker that neither has a job nor is leaving would never make room.
        for worker in self.by_channel.values():
            if not worker.jobs and not worker.stopping:
                self.retire(worker, Reason.LIMIT)
                break
        return None

    def _lower_ceiling(self, error: OSError) -> None:
        self._cause = limits.cause_of(error)
        if not self.by_channel:
            raise NoWorkerError(f"Myelin cannot start any worker, because of {self._cause}.") from error
        # Half, to leave room for the commands that the workers run.
        self._ceiling = max(1, len(self.by_channel) // 2)
        _log.debug("at most %d workers from now on: %s", self._ceiling, error)

    def release(self, worker: Worker) -> None:
        """One of the worker's jobs is over."""
        worker.is_new = False
        if worker.stopping or worker.lane is Lane.FORK:
            worker.retire()
        elif len(self.by_channel) > self._ceiling:
            self.retire(worker, Reason.LIMIT)
        elif worker.lane is Lane.PERSISTENT:
            self.idle.append(worker)

    def retire(self, worker: Worker, reason: Reason) -> None:
        if not worker.stopping and worker.lane is not Lane.FORK:
            self.replaced[reason] += 1
        if worker in self.idle:
            self.idle.remove(worker)
        worker.retire()

    def bury(self, worker: Worker) -> int:
        """Forget a worker that has ended, end what its jobs left, and give its status."""
        self.retire(worker, Reason.DIED)
        del self.by_channel[worker.channel]
        if worker.jobs:
            _native.end_descendants([(worker.child.pid, worker.busy_since)])
        return worker.child.wait()

    def dismiss(self, reason: Reason | None) -> None:
        workers = list(self.by_channel.values())
        if reason:
            for worker in workers:
                self.retire(worker, reason)
        self.by_channel.clear()
        self.idle.clear()
        end_all(workers)
