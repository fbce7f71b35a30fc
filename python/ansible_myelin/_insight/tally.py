"""The totals behind the summary and the report."""

import collections
import os
import time
from collections.abc import Collection
from typing import Any

from ansible_myelin import _native
from ansible_myelin._insight import loops, transports
from ansible_myelin._insight.names import place, printable
from ansible_myelin._pool import limits
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason

FORMAT_VERSION = 1
# The controller sets the pace when its main process, or all its processes together, are this busy.
_BUSY = 0.7
# What a kept worker saves: the fork and the exit, and the part of the job that goes to page faults and cold caches.
_FORK_SECONDS = 0.008
_COLD_SHARE, _MOST_COLD_SECONDS = 0.5, 0.06


class Tally:
    def __init__(self, process_model: str) -> None:
        self._process_model = process_model
        self._began = time.monotonic()
        self._cpu_before = os.times()
        self.jobs: collections.Counter[Lane] = collections.Counter()
        self.unvetted: collections.Counter[str] = collections.Counter()
        self._saved: dict[str, float] = collections.defaultdict(float)
        self.workers_started = 0
        self.transports = transports.Counts()
        self.loops = loops.Counts()
        # By name, with the reason.
        self.optimisations_off: dict[str, str] = {}
        self.fallbacks: collections.Counter[Reason] = collections.Counter()
        self.workers_replaced: collections.Counter[Reason] = collections.Counter()

    def add_unvetted(self, names: Collection[str], cpu: float) -> None:
        """The plugins for which one job was forked, and the CPU that it took."""
        for name in names:
            self.unvetted[name] += 1
            self._saved[name] += (_FORK_SECONDS + min(cpu * _COLD_SHARE, _MOST_COLD_SECONDS)) / len(names)

    def report(self) -> dict[str, Any]:
        wall = time.monotonic() - self._began
        user, system, children_user, children_system = (os.times()[i] - self._cpu_before[i] for i in range(4))
        own, children = user + system, children_user + children_system
        busy = own > _BUSY * wall or own + children > _BUSY * wall * limits.cpu_count()
        return {
            "format_version": FORMAT_VERSION,
            "myelin_version": _native.VERSION,
            "process_model": self._process_model,
            "jobs": {lane.value: self.jobs[lane] for lane in Lane},
            "workers_started": self.workers_started,
            "wall_seconds": round(wall, 3),
            "cpu_seconds": {"controller": round(own, 3), "children": round(children, 3)},
            "pace": "controller" if busy else "targets",
            "unvetted_plugins": dict(self.unvetted.most_common()),
            "untrusted_plugins": [
                {"name": name, "jobs": count, "cpu_seconds_saved": round(self._saved[name], 3)}
                for name, count in self.unvetted.most_common()
            ],
            "fallbacks": {reason.key: count for reason, count in self.fallbacks.most_common()},
            "workers_replaced": {reason.key: count for reason, count in self.workers_replaced.most_common()},
            "optimisations_off": self.optimisations_off,
            **self.transports.report(),
            **self.loops.report(),
        }


def summary(report: dict[str, Any], trusted: tuple[str, ...]) -> str:
    jobs, cpu = report["jobs"], report["cpu_seconds"]
    lanes = ", ".join(f"{count} {lane}" for lane, count in jobs.items() if count) or "none"
    lines = [
        f"Myelin {report['myelin_version']}, process_model = {report['process_model']}",
        f"  Jobs by lane: {lanes}. Workers started: {report['workers_started']}.",
        f"  CPU: {cpu['controller']:.1f} s in the controller and {cpu['children']:.1f} s in its workers, "
        f"over {report['wall_seconds']:.1f} s.",
    ]
    for task in report["tasks"][:1]:
        name = " at ".join(filter(None, (printable(task["name"]), place(task))))
        lines.append(f"  Costliest task: {name} ({task['wall_seconds']:.1f} s).")
    for title, key in (("Jobs that left the kept workers", "fallbacks"), ("Workers replaced", "workers_replaced")):
        if counts := [f"{Reason[name.upper()].value} ({count})" for name, count in report[key].items()]:
            lines.append(f"  {title}: {'; '.join(counts)}.")
    lines += transports.summary(report)
    lines += loops.summary(report)
    for why in dict.fromkeys(report["optimisations_off"].values()):
        names = [name for name, reason in report["optimisations_off"].items() if reason == why]
        lines.append(f"  Optimisations that are off: {', '.join(names)}, because {why}.")
    if unvetted := report["unvetted_plugins"]:
        named = ", ".join(f"{name} ({count} job{'s' * (count != 1)})" for name, count in unvetted.items())
        lines += [
            f"  Kept out of the persistent lane by: {named}.",
            "  If those plugins keep nothing from one call to the next, add this under [myelin]:",
            f"    trusted_plugins = {', '.join([*trusted, *unvetted])}",
        ]
    return "\n".join(lines)
