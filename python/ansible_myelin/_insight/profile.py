"""Where a playbook's time went. It keeps a record for each task as written and each host, and none for each job."""

import collections
import heapq
import os
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

from ansible_myelin._insight.meter import Cost, Label, Meter, Renders
from ansible_myelin._pool import limits
from ansible_myelin._pool.transports import STOCK, Fallback

_MOST_TASKS = 50
_MOST_OTHERS = 20
_LEAST_SECONDS = 0.01


# Its name, action, file and line.
WrittenTask = tuple[str, str, str | None, int | None]


class Profiled(Protocol):
    kind: Hashable
    transport: str | Fallback | None

    @property
    def host_name(self) -> str: ...
    @property
    def written_task(self) -> WrittenTask: ...
    @property
    def is_no_log(self) -> bool: ...


class _Totals:
    count = 0
    wall = cpu = waiting = 0.0


class _Ending(NamedTuple):
    host: str
    moment: float
    waiting: float


def delays(endings: list[_Ending]) -> dict[str, float]:
    """How much sooner a task would have ended if no host had kept it waiting longer than the median did.

    That time is shared among the hosts that were still at work. A host is not blamed for being late in the queue.
    """
    usual = sorted(each.waiting for each in endings)[(len(endings) - 1) // 2]
    due = max(each.moment - max(0.0, each.waiting - usual) for each in endings)
    late = {each.host: each.moment - due for each in endings if each.moment > due}
    share = max(late.values()) / sum(late.values()) if late else 0.0
    return {host: seconds * share for host, seconds in late.items()}


class Profile:
    def __init__(self, mask: Callable[[str], str]) -> None:
        """`mask` hides the secrets that Ansible knows of."""
        self._mask = mask
        self._folder = os.path.join(os.getcwd(), "")
        self.own_meter = Meter()
        self._tasks: dict[WrittenTask, _Totals] = collections.defaultdict(_Totals)
        self._renders: dict[Label, _Totals] = collections.defaultdict(_Totals)
        self._delays: dict[str, _Totals] = collections.defaultdict(_Totals)
        self._on_stock = _Totals()
        self._hosts: set[str] = set()
        self._forks = self._largest_batch = 0
        self.forks_limited = 0.0
        # Those of the present batch that have begun a job.
        self.batch_hosts: set[str] = set()
        self._in_lockstep = False
        self._endings: list[_Ending] = []
        # The task of the latest job. It pays for the main process's CPU, and for the time in which no job runs.
        self._kind: Hashable = None
        self._task = _Totals()
        self._cpu = self._moment = 0.0
        # A clock that runs slower as more jobs share the time, so that the tasks' wall times add up under any strategy.
        self._shared_clock = 0.0
        self._running: dict[Profiled, tuple[_Totals, str, float]] = {}

    def batch_began(self, forks: int, *, in_lockstep: bool) -> None:
        self._forks, self._in_lockstep = forks, in_lockstep
        self._cpu, self._moment = time.process_time(), time.monotonic()

    def batch_ended(self) -> None:
        self._advance()
        self._leave_task()
        self._kind, self._task = None, _Totals()
        self._largest_batch = max(self._largest_batch, len(self.batch_hosts))
        self._hosts |= self.batch_hosts
        self.batch_hosts.clear()
        for job in list(self._running):
            self.job_ended(job, None)

    def job_began(self, job: Profiled) -> None:
        self._advance()
        if job.kind != self._kind:
            self._leave_task()
            self._kind, self._task = job.kind, self._tasks[job.written_task]
        self.batch_hosts.add(host := job.host_name)
        self._running[job] = self._task, host, self._shared_clock

    def job_ended(self, job: Profiled, measured: Cost | None) -> None:
        """A job that was cut short was not measured."""
        self._advance()
        task, host, began = self._running.pop(job)
        task.count += 1
        task.wall += self._shared_clock - began
        if measured is None:
            return
        cpu, waiting, renders, starts_python = measured
        if starts_python and job.transport == STOCK:
            self._on_stock.count += 1
            self._on_stock.waiting += waiting
        task.cpu += cpu
        task.waiting += waiting
        if self._in_lockstep and job.kind == self._kind:
            self._endings.append(_Ending(host, self._moment, waiting))
        if renders:
            # The name of a template's file may have been rendered from what `no_log` hides.
            files = [label for label in renders if isinstance(label, tuple) and label[1] is None]
            for label in files if files and job.is_no_log else ():
                del renders[label]
            _add(self._renders, renders)

    def _advance(self) -> None:
        before, self._moment = self._moment, time.monotonic()
        if self._running:
            self._shared_clock += (self._moment - before) / len(self._running)
        else:
            self._task.wall += self._moment - before

    def _leave_task(self) -> None:
        before, self._cpu = self._cpu, time.process_time()
        self._task.cpu += self._cpu - before
        for host, seconds in delays(self._endings).items() if self._endings else ():
            self._delays[host].count += 1
            self._delays[host].wall += seconds
        self._endings.clear()

    def _path(self, file: str | None) -> str | None:
        return file and self._mask(file.removeprefix(self._folder))

    def report(self) -> dict[str, Any]:
        renders: dict[Label, _Totals] = collections.defaultdict(_Totals)
        _add(renders, {label: (each.count, each.cpu, each.waiting) for label, each in self._renders.items()})
        _add(renders, self.own_meter.renders())
        notable = (pair for pair in renders.items() if pair[1].cpu + pair[1].waiting >= _LEAST_SECONDS)
        costliest = sorted(notable, key=lambda pair: -pair[1].cpu - pair[1].waiting)
        tasks = heapq.nlargest(_MOST_TASKS, self._tasks.items(), key=lambda pair: pair[1].wall)
        hosts = heapq.nlargest(_MOST_OTHERS, self._delays.items(), key=lambda pair: pair[1].wall)
        return {
            "cpus": limits.cpu_count(),
            "hosts": len(self._hosts),
            "largest_batch": self._largest_batch,
            "forks": self._forks,
            "forks_limited_seconds": round(self.forks_limited, 3),
            "task_seconds": {
                "cpu": round(sum(each.cpu for each in self._tasks.values()), 3),
                "waiting": round(sum(each.waiting for each in self._tasks.values()), 3),
            },
            "modules_on_stock": {"jobs": self._on_stock.count, "waiting_seconds": round(self._on_stock.waiting, 3)},
            "tasks": [
                {"name": self._mask(name), "action": action, "file": self._path(file), "line": line}
                | {"jobs": each.count, "wall_seconds": round(each.wall, 3), **_seconds(each)}
                for (name, action, file, line), each in tasks
            ],
            "variables": [
                {"name": self._mask(label), "renders": each.count, **_seconds(each)}
                for label, each in costliest
                if isinstance(label, str)
            ][:_MOST_OTHERS],
            "templates": [
                {"file": self._path(label[0]), "line": label[1], "renders": each.count, **_seconds(each)}
                for label, each in costliest
                if isinstance(label, tuple)
            ][:_MOST_OTHERS],
            "waited_for_seconds": round(sum(each.wall for each in self._delays.values()), 3),
            "hosts_waited_for": [
                {"name": self._mask(host), "tasks": each.count, "wall_seconds": round(each.wall, 3)}
                for host, each in hosts
            ],
        }


def _add(totals: dict[Label, _Totals], renders: Renders) -> None:
    for label, (count, cpu, waiting) in renders.items():
        each = totals[label]
        each.count += count
        each.cpu += cpu
        each.waiting += waiting


def _seconds(totals: _Totals) -> dict[str, float]:
    return {"cpu_seconds": round(totals.cpu, 3), "waiting_seconds": round(totals.waiting, 3)}
