"""Giving the results of jobs that only compute in the order in which the jobs were put.

Forks that do equal work end in the order in which they began. A warm worker would overtake a cold one.
"""

import math
import time
from collections.abc import Hashable

from ansible_myelin._pool.jobs import Job, Result

# A job that computes for longer than this would have been overtaken by a fork too.
PATIENCE = 2.0


class Ordering:
    def __init__(self) -> None:
        # The jobs of each kind, oldest first, with their last results once those have come.
        self._queues: dict[Hashable, dict[Job, Result | None]] = {}
        # When each job that has asked for its turn was given it. Infinite while it waits.
        self._turns: dict[Job, float] = {}

    def add(self, job: Job) -> None:
        if job.is_ordered:
            self._queues.setdefault(job.kind, {})[job] = None

    def excuse(self, job: Job) -> None:
        """The job has begun to wait for something outside, so later jobs' results no longer wait for it."""
        self._queues.get(job.kind, {}).pop(job, None)

    def await_turn(self, job: Job) -> None:
        self._turns[job] = math.inf

    def take_turns(self) -> list[Job]:
        """The waiting jobs that no earlier job of their kind is ahead of."""
        due = [job for job, since in self._turns.items() if since == math.inf and self._is_next(job)]
        self._turns.update(dict.fromkeys(due, time.monotonic()))
        return due

    def _is_next(self, job: Job) -> bool:
        queue = self._queues.get(job.kind, {})
        return job not in queue or job is next(iter(queue))

    def _deadline(self, job: Job) -> float:
        """The time after which no other job waits for this one."""
        return self._turns.get(job, job.started or math.inf) + PATIENCE

    def seconds_left(self) -> float:
        """How long it will be until a job that others wait for is overdue."""
        first = (next(iter(queue)) for queue in self._queues.values() if len(queue) > 1)
        return max(0.0, min(map(self._deadline, first), default=math.inf) - time.monotonic())

    def release(self, results: list[Result]) -> list[Result]:
        """Take in `results`, and give those of them and of the held ones that are due."""
        for result in results if self._turns else ():
            if result.job and result.verdict:
                self._turns.pop(result.job, None)
        if not self._queues:
            return results
        due = []
        for result in results:
            if result.job and result.verdict and result.job in (queue := self._queues.get(result.job.kind, {})):
                queue[result.job] = result
            else:
                due.append(result)
        now = time.monotonic()
        for kind, queue in list(self._queues.items()):
            while queue:
                job, held = next(iter(queue.items()))
                if held:
                    due.append(held)
                elif now < self._deadline(job):
                    break
                del queue[job]
            if not queue:
                del self._queues[kind]
        return due
