"""Keeping jobs that only compute to one for each CPU.

More of them at once would finish no sooner, and each extra worker costs a fork and a set of cold caches.
"""

import time
from collections.abc import Hashable

from ansible_myelin._pool.controller import proc
from ansible_myelin._pool.jobs import Job, Verdict

# A job whose worker is asleep after this long is taken to be waiting, and no longer holds up others.
_PATIENCE = 0.04
_PATIENCE_FOR_NEW_WORKER = 0.15
# The limit for a job whose worker stays awake: it may be polling for something that a delayed job would do.
_LONGEST = 2.0


class Pacer:
    def __init__(self, cpus: int) -> None:
        self._width = max(2, cpus)
        self._deadlines: dict[Job, float] = {}
        self._pids: dict[Job, int] = {}
        self._computing: set[Hashable] = set()
        self._waiting: set[Hashable] = set()

    def _is_paced(self, job: Job) -> bool:
        return not job.waits and not job.takes_turns and job.kind not in self._waiting

    def delay(self, job: Job) -> float:
        """How long `job` should be held back at most, unless another finishes first."""
        if len(self._deadlines) < self._width:
            return 0.0
        now = time.monotonic()
        for overdue in [other for other, deadline in self._deadlines.items() if deadline <= now]:
            if now < overdue.started + _LONGEST and proc.is_runnable(self._pids[overdue]):
                self._deadlines[overdue] = now + _PATIENCE
                continue
            del self._deadlines[overdue]
            if overdue.waits is None and overdue.kind not in self._computing:
                self._waiting.add(overdue.kind)
        if len(self._deadlines) < self._width or not self._is_paced(job):
            return 0.0
        return min(self._deadlines.values()) - now

    def started(self, job: Job, pid: int, *, on_new_worker: bool) -> None:
        if self._is_paced(job):
            self._pids[job] = pid
            self._deadlines[job] = job.started + (_PATIENCE_FOR_NEW_WORKER if on_new_worker else _PATIENCE)

    def ended(self, job: Job, verdict: Verdict | None) -> None:
        self._deadlines.pop(job, None)
        self._pids.pop(job, None)
        if verdict:
            (self._waiting if verdict.waited else self._computing).add(job.kind)
