"""The set of worker processes: starting them within the system's limits, and ending them."""

import logging
import time
from collections.abc import Callable

from ansible_myelin import _native
from ansible_myelin._pool import companions, limits
from ansible_myelin._pool.jobs import Job, Lane, NoWorkerError
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.worker import Worker, kill_all

_log = logging.getLogger(__name__)
# How long workers with no job get to exit by themselves.
_EXIT_SECONDS = 1.0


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

    def warn_if_short_of(self, wanted: int) -> None:
        if self._ceiling < wanted:
            self._warn(f"Myelin runs fewer workers than forks asks for, because of {self._cause}. Raise that limit.")

    def take_idle(self, journal: Journal) -> Worker | None:
        while self.idle:
            worker = self.idle.pop()
            if worker.can_follow(journal):
                return worker
            worker.retire()
        return None

    def hire(self, first: Job, lane: Lane, journal: Journal | None) -> Worker | None:
        """Start a worker. None means that there will be room after some other worker's next event."""
        if len(self.by_channel) >= min(self._forks, self._ceiling) and self.idle:
            self.idle.pop(0).retire()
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
                self.retire(worker)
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
        if worker.stopping or worker.lane is Lane.FORK or len(self.by_channel) > self._ceiling:
            worker.retire()
        elif worker.lane is Lane.PERSISTENT:
            self.idle.append(worker)

    def retire(self, worker: Worker) -> None:
        if worker in self.idle:
            self.idle.remove(worker)
        worker.retire()

    def bury(self, worker: Worker) -> int:
        """Forget a worker that has ended, end what its jobs left, and give its status."""
        self.retire(worker)
        del self.by_channel[worker.channel]
        if worker.jobs:
            _native.end_descendants([(worker.child.pid, worker.busy_since)])
        return worker.child.wait()

    def dismiss(self) -> None:
        workers = list(self.by_channel.values())
        self.by_channel.clear()
        self.idle.clear()
        for worker in workers:
            worker.retire()
        busy = [worker for worker in workers if worker.jobs]
        if busy:
            companions.interrupted_since = min(worker.busy_since for worker in busy)
        try:
            kill_all(busy)
            deadline = time.monotonic() + _EXIT_SECONDS
            for worker in workers:
                worker.child.wait(max(0.0, deadline - time.monotonic()))
        except TimeoutError:
            pass
        finally:
            for worker in workers:
                worker.jobs.clear()
            kill_all(workers)
