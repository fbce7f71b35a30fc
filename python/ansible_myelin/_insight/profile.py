"""Where a playbook's time went. It keeps a record for each task as written and each host, and none for each job."""

import collections
import heapq
import math
import os
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

from ansible_myelin._insight import wall_time
from ansible_myelin._insight.meter import Cost, Label, Meter, Renders
from ansible_myelin._insight.transports import STOCK
from ansible_myelin._insight.wall_time import TaskTotals
from ansible_myelin._pool import limits

_MOST_TASKS = 50
_MOST_OTHERS = 20
_LEAST_SECONDS = 0.01


# Its name, action, file and line.
WrittenTask = tuple[str, str, str | None, int | None]


class Profiled(Protocol):
    kind: Hashable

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
        self._process_began = time.monotonic() - wall_time.process_age()
        self._first_job_began: float | None = None
        self._has_read_facts = False
        self._tasks: dict[WrittenTask, TaskTotals] = collections.defaultdict(TaskTotals)
        self._renders: dict[Label, _Totals] = collections.defaultdict(_Totals)
        self._delays: dict[str, _Totals] = collections.defaultdict(_Totals)
        self._jobs_on_stock = 0
        self._hosts: set[str] = set()
        self._forks = self._largest_batch = 0
        self.forks_limited = self._limited_before = 0.0
        # Those of the present batch that have begun a job.
        self.batch_hosts: set[str] = set()
        self._in_lockstep = False
        self._endings: list[_Ending] = []
        # The task of the latest job. It pays for the main process's CPU, and for the time in which no job runs.
        self._kind: Hashable = None
        self._task = TaskTotals()
        self._cpu = self._moment = 0.0
        # A clock that runs slower as more jobs share the time, so that the tasks' wall times add up under any strategy.
        self._shared_clock = 0.0
        self._running: dict[Profiled, tuple[TaskTotals, str, float, float]] = {}

    def batch_began(self, forks: int, *, in_lockstep: bool) -> None:
        self._forks, self._in_lockstep = forks, in_lockstep
        self._cpu, self._moment = time.process_time(), time.monotonic()

    def batch_ended(self) -> None:
        self._advance()
        self._leave_task()
        self._kind, self._task = None, TaskTotals()
        self._largest_batch = max(self._largest_batch, len(self.batch_hosts))
        self._hosts |= self.batch_hosts
        self.batch_hosts.clear()
        for job in list(self._running):
            self.job_ended(job, None, None)

    def job_began(self, job: Profiled) -> None:
        self._advance()
        self._first_job_began = self._first_job_began or self._moment
        if job.kind != self._kind:
            self._leave_task()
            self._kind, self._task = job.kind, self._tasks[job.written_task]
        self.batch_hosts.add(host := job.host_name)
        self._running[job] = self._task, host, self._shared_clock, self._moment

    def job_ended(self, job: Profiled, measured: Cost | None, transport: object) -> None:
        """A job that was cut short was not measured."""
        self._advance()
        task, host, clock, moment = self._running.pop(job)
        share = self._shared_clock - clock
        task.count += 1
        task.wall += share
        task.wall_running += share
        self._has_read_facts |= measured is None or measured.has_read_facts
        if measured is None:
            return
        task.cpu += measured.cpu
        if measured.waiting:
            task.waiting += measured.waiting
            task.wall_waiting += share * measured.waiting / max(measured.waiting, self._moment - moment)
        if measured.starts_python and transport == STOCK:
            self._jobs_on_stock += 1
            task.calls += measured.module_calls
            task.waiting_on_stock += measured.waiting
            task.copying += measured.copying
        if measured.items:
            task.looping_jobs += 1
            task.items += measured.items
            task.loop_remedy = measured.loop_remedy
        if self._in_lockstep and job.kind == self._kind:
            self._endings.append(_Ending(host, self._moment, measured.waiting))
        if renders := measured.renders:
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
        self._task.main_cpu += self._cpu - before
        # With a fork for each host, a job waits for one only while the last task's worker exits.
        if len(self.batch_hosts) > self._forks:
            self._task.wall_limited += self.forks_limited - self._limited_before
        self._limited_before = self.forks_limited
        for host, seconds in delays(self._endings).items() if self._endings else ():
            self._delays[host].count += 1
            self._delays[host].wall += seconds
        self._endings.clear()

    def _path(self, file: str | None) -> str | None:
        return file and self._mask(file.removeprefix(self._folder))

    def _task_entry(self, task: WrittenTask, totals: TaskTotals) -> dict[str, Any]:
        name, action, file, line = task
        written = {"name": self._mask(name), "action": action, "file": self._path(file), "line": line}
        return written | {"jobs": totals.count, "wall_seconds": round(totals.wall, 3), **_seconds(totals)}

    def report(self) -> dict[str, Any]:
        renders: dict[Label, _Totals] = collections.defaultdict(_Totals)
        _add(renders, {label: (each.count, each.cpu, each.waiting) for label, each in self._renders.items()})
        _add(renders, self.own_meter.renders())
        notable = (pair for pair in renders.items() if pair[1].cpu + pair[1].waiting >= _LEAST_SECONDS)
        costliest = sorted(notable, key=lambda pair: -pair[1].cpu - pair[1].waiting)
        tasks = heapq.nlargest(_MOST_TASKS, self._tasks.items(), key=lambda pair: pair[1].wall)
        hosts = heapq.nlargest(_MOST_OTHERS, self._delays.items(), key=lambda pair: pair[1].wall)
        cpus, totals, total = limits.cpu_count(), self._tasks.values(), time.monotonic() - self._process_began
        waited_for = math.fsum(each.wall for each in self._delays.values())
        split = wall_time.split(
            totals,
            cpus,
            total=total,
            start_up=self._first_job_began - self._process_began if self._first_job_began else total,
            render_cpu=sum(each.cpu for each in renders.values()),
            delays=waited_for,
        )
        looping = (pair for pair in self._tasks.items() if pair[1].items > pair[1].looping_jobs)
        return {
            "wall_split": {part: round(float(seconds), 3) for part, seconds in split.items()},
            "cpus": cpus,
            "hosts": len(self._hosts),
            "largest_batch": self._largest_batch,
            "forks": self._forks,
            "forks_limited_seconds": round(math.fsum(each.wall_limited for each in totals), 3),
            "task_seconds": {
                "cpu": round(sum(each.cpu for each in self._tasks.values()), 3),
                "waiting": round(sum(each.waiting for each in self._tasks.values()), 3),
            },
            "modules_on_stock": {
                "jobs": self._jobs_on_stock,
                "calls": sum(each.calls for each in totals),
                "waiting_seconds": round(sum(each.waiting_on_stock for each in totals), 3),
                "starting_wall_seconds": round(wall_time.starting_modules(totals, cpus), 3),
                "copying_wall_seconds": round(sum(each.waited_for(each.copying, cpus) for each in totals), 3),
            },
            "facts_read": self._has_read_facts or self.own_meter.has_read_facts,
            "tasks": [self._task_entry(task, each) for task, each in tasks],
            "costly_loops": [
                self._task_entry(task, each)
                | {"jobs": each.looping_jobs, "items": each.items, "remedy": each.loop_remedy}
                | {"waiting_wall_seconds": round(each.waited(cpus), 3)}
                for task, each in heapq.nlargest(_MOST_OTHERS, looping, key=lambda pair: pair[1].waited(cpus))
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
            "waited_for_seconds": round(waited_for, 3),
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


def _seconds(totals: _Totals | TaskTotals) -> dict[str, float]:
    return {"cpu_seconds": round(totals.cpu, 3), "waiting_seconds": round(totals.waiting, 3)}
