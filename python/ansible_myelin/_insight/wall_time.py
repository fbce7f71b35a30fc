"""From the seconds of jobs, which overlap, to the seconds that a run lasted."""

import dataclasses
import os
from collections.abc import Collection

from ansible_myelin import _native

# Starting ssh and Python takes no longer than this. The rest of a module call is the module's own work.
_LONGEST_START = 0.5


@dataclasses.dataclass
class TaskTotals:
    """Of one task as it is written, over all of its jobs."""

    count: int = 0
    # Its share of the run, and the parts of that in which a job ran, waited, and had every fork taken.
    wall: float = 0.0
    wall_running: float = 0.0
    wall_waiting: float = 0.0
    wall_limited: float = 0.0
    cpu: float = 0.0
    main_cpu: float = 0.0
    waiting: float = 0.0
    # Of modules on stock's transport.
    calls: int = 0
    waiting_on_stock: float = 0.0
    copying: float = 0.0
    # Of a loop.
    items: int = 0
    looping_jobs: int = 0
    loop_remedy: str | None = None

    def waited(self, cpus: int) -> float:
        """The wall time that went to waiting. Jobs also wait while the controller is busy, which shortens nothing."""
        return max(0.0, min(self.wall_waiting, self.wall - max(self.main_cpu, self.cpu / cpus)))

    def waited_for(self, seconds: float, cpus: int) -> float:
        """The wall time that went to `seconds` of its jobs' waiting."""
        return self.waited(cpus) * min(1.0, seconds / self.waiting) if self.waiting else 0.0


def process_age() -> float:
    """Only Linux says."""
    try:
        with open("/proc/self/stat", "rb") as file:
            started = int(file.read().rpartition(b")")[2].split()[19])
    except OSError:
        return 0.0
    return max(0.0, (_native.process_clock() - started) / os.sysconf("SC_CLK_TCK"))


def split(
    tasks: Collection[TaskTotals], cpus: int, *, total: float, start_up: float, render_cpu: float, delays: float
) -> dict[str, float]:
    """The parts add up to `total`. `delays` is the time for which hosts waited for slower ones."""
    waiting = sum(each.waited(cpus) for each in tasks)
    free_fork = sum(
        each.waited(cpus) * min(1.0, each.wall_limited / each.wall_running) for each in tasks if each.waiting
    )
    slowest_host = min(delays, waiting - free_fork)
    computing = max(0.0, total - start_up - waiting)
    cpu = sum(each.cpu for each in tasks)
    rendering = computing * min(1.0, render_cpu / cpu) if cpu else 0.0
    return {
        "start_up": start_up,
        "controller": computing - rendering,
        "rendering": rendering,
        "targets": waiting - free_fork - slowest_host,
        "free_fork": free_fork,
        "slowest_host": slowest_host,
    }


def starting_modules(tasks: Collection[TaskTotals], cpus: int) -> float:
    """The wall time that went to starting ssh and Python. The quickest module calls are taken to be nothing else."""
    calling = [each for each in tasks if each.calls]
    per_call = sorted((each.waiting_on_stock - each.copying) / each.calls for each in calling)
    start = min(_LONGEST_START, per_call[len(per_call) // 4]) if per_call else 0.0
    return sum(each.waited_for(min(each.waiting_on_stock, each.calls * start + each.copying), cpus) for each in calling)
