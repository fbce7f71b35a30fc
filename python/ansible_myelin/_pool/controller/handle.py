"""A worker process, as the controller holds it."""

import pickle
import signal
import time
from collections.abc import Iterable

from ansible_myelin import _native
from ansible_myelin._pool.children import spawn
from ansible_myelin._pool.companions import companions
from ansible_myelin._pool.jobs import Job, Lane, Receipt, Signal, Start, WorkerMain, tag_for
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.reasons import Reason

# The seconds that a fork and a cold first job cost. A worker that would take longer to catch up is replaced.
_MOST_EFFORT = 0.03
# How long workers with no job get to exit by themselves.
_EXIT_SECONDS = 1.0


class Worker:
    def __init__(
        self, queue: _native.ResultQueue, main: WorkerMain, first: Job, lane: Lane, journal: Journal | None
    ) -> None:
        self._queue = queue
        self.lane = lane
        self.jobs: dict[int, Job] = {}
        self.stopping = False
        self.is_new = True
        self.busy_since = 0
        self.receipt = Receipt()
        self._journal = journal
        self._note_synced()

        writer = queue.writer()
        self.channel = writer._channel
        try:
            self.child = spawn(
                lambda: main(Start(writer, self.receipt, lane, first.ticket, first.inherited(), self._position)),
                # Playbooks read Ansible's command line from their own process.
                title=None,
            )
        finally:
            writer._close()
        queue._watch(self.channel, self.child)

    def _note_synced(self) -> None:
        journal = self._journal
        self._position = len(journal.entries) if journal else 0
        self._effort = journal.effort if journal else 0.0
        self._disruptions = journal.disruptions if journal else 0

    def why_outdated(self, journal: Journal) -> Reason | None:
        """None if the worker can follow `journal`."""
        if journal is not self._journal:
            return (self._journal and self._journal.closed_because) or Reason.NEW_STRATEGY
        if journal.effort - self._effort >= _MOST_EFFORT or (
            self.lane is Lane.THREAD and journal.disruptions != self._disruptions
        ):
            return Reason.INVENTORY_CHANGED
        return None

    def give(self, job: Job, description: bytes | None, since: int) -> None:
        """A worker in the fork lane has its job already, and needs no description."""
        if not self.jobs:
            self.busy_since = since
        self.jobs[job.ticket] = job
        job.worker_pid = self.child.pid
        job.is_on_thread = self.lane is Lane.THREAD
        if self._journal:
            self.send(Signal.JOB, job.ticket, pickle.dumps((self._journal.entries[self._position :], description), 5))
            self._note_synced()

    def send(self, kind: Signal, ticket: int = 0, payload: bytes = b"") -> None:
        self._queue._reply(self.channel, tag_for(kind, ticket), payload)

    def retire(self) -> None:
        """Take no more jobs, and exit after those in hand. A signal could reach what earlier jobs left running."""
        self.stopping = True
        if not self.jobs:
            self.send(Signal.STOP)


def end_all(workers: list[Worker]) -> None:
    """Let idle workers exit, and kill those that have jobs."""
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
        kill_all(worker for worker in workers if not _has_ended(worker.child))


def _has_ended(child: _native.Child) -> bool:
    try:
        child.wait(0)
    except TimeoutError:
        return False
    return True


def kill_all(workers: Iterable[Worker]) -> None:
    """End workers that have not been reaped, their children, and whatever else their present jobs started."""
    workers = list(workers)
    for worker in workers:
        # Stopped, a worker starts nothing new, and its children can still be found through it.
        worker.child._signal(signal.SIGSTOP)
    try:
        if workers:
            _native.end_descendants([(each.child.pid, each.busy_since if each.jobs else None) for each in workers])
    finally:
        for worker in workers:
            worker.child._signal(signal.SIGKILL)
    for worker in workers:
        worker.child.wait()
