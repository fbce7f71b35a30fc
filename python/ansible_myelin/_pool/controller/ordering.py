"""Giving the results of jobs that only compute in the order in which the jobs were put.

Forks that do equal work end in the order in which they began. A warm worker would overtake a cold one.
"""

import time
from collections.abc import Hashable

from ansible_myelin._pool.jobs import Job, Result

# A job that computes for longer than this would have been overtaken by a fork too.
PATIENCE = 2.0


class Ordering:
    def __init__(self) -> None:
        # The jobs of each kind, oldest first, with their last results once those have come.
        self._queues: dict[Hashable, dict[Job, Result | None]] = {}

    def add(self, job: Job) -> None:
        if job.is_ordered:
            self._queues.setdefault(job.kind, {})[job] = None

    def excuse(self, job: Job) -> None:
        """The job has begun to wait for something else, so none waits for it."""
        self._queues.get(job.kind, {}).pop(job, None)

    def is_next(self, job: Job) -> bool:
        """Whether every earlier job of its kind has ended, is excused, or is a fork, as it is."""
        for earlier, result in self._queues.get(job.kind, {}).items():
            if earlier is job:
                break
            if result is None and not (earlier.is_forked and job.is_forked):
                return False
        return True

    def seconds_left(self) -> float | None:
        """How long it will be until a job that others wait for is overdue."""
        oldest = min((next(iter(queue)).started for queue in self._queues.values() if len(queue) > 1), default=0.0)
        return max(0.0, oldest + PATIENCE - time.monotonic()) if oldest else None

    def release(self, results: list[Result]) -> list[Result]:
        """Take in `results`, and give those of them and of the held ones that are due."""
        if not self._queues:
            return results
        due = []
        for result in results:
            if result.job and result.verdict and result.job in (queue := self._queues.get(result.job.kind, {})):
                queue[result.job] = result
            else:
                due.append(result)
        overdue = time.monotonic() - PATIENCE
        for kind, queue in list(self._queues.items()):
            while queue:
                job, held = next(iter(queue.items()))
                if held:
                    due.append(held)
                elif not 0 < job.started <= overdue:
                    break
                del queue[job]
            if not queue:
                del self._queues[kind]
        return due
