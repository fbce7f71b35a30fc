"""Timing one job, or the controller's own rendering, in the process where it runs."""

import os
import time
from typing import NamedTuple

# A variable's name, or a template's file and line. A template that is a whole file has no line.
Label = str | tuple[str, int | None]
# How often it was rendered, its CPU, and how long it waited for lookups.
Renders = dict[Label, tuple[int, float, float]]


class Cost(NamedTuple):
    """Of one job."""

    cpu: float
    waiting: float
    renders: Renders
    # Whether it ran a module through a connection that `transport` covers, and how many times.
    starts_python: bool
    module_calls: int
    # The part of its waiting that pipelining would save.
    copying: float
    # The items of its loop that reached a target, and the change to the loop that could apply.
    items: int
    loop_remedy: str | None
    has_read_facts: bool


ONE_CALL, SIDE_BY_SIDE = "one_call", "side_by_side"
# Reading the CPU clock is a system call. A thread is taken to have run for the whole of anything shorter than this.
_SHORTEST_PAUSE = 0.0005


class Entry:
    __slots__ = ("count", "cpu", "is_variable", "may_wait", "wall")

    def __init__(self, is_variable: bool) -> None:
        self.is_variable = is_variable
        self.count = 0
        self.cpu = self.wall = 0.0
        self.may_wait = False


def _queued_for_cpu() -> float:
    """How long this thread has been ready to run without running. Only Linux says."""
    try:
        descriptor = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        try:
            return int(os.read(descriptor, 100).split()[1]) / 1e9
        finally:
            os.close(descriptor)
    except OSError:
        return 0.0


def _idle_clock() -> float:
    return time.perf_counter() - time.thread_time() - _queued_for_cpu()


class Meter:
    """For one thread. Each moment goes to the innermost variable or template, so their times add up."""

    def __init__(self) -> None:
        self._began = self._cpu = time.thread_time()
        self._wall = time.perf_counter()
        self._idle_before: float | None = None
        self._entries: dict[Label, Entry] = {}
        self.current = Entry(is_variable=False)
        # The variable that is being looked up, until its rendering begins.
        self.wanted: str | None = None
        self.open_file: str | None = None
        self.starts_python = self.has_read_facts = False
        self.module_calls = self.items = 0
        self.copying = self.longest_command = 0.0
        self.loop_remedy: str | None = None
        # The first action of the present item that needs a connection.
        self.action: object = None

    def enter(self, label: Label) -> Entry:
        """Gives the entry to `switch` back to."""
        entry = self._entries.get(label)
        if entry is None:
            entry = self._entries[label] = Entry(isinstance(label, str))
        entry.count += 1
        return self.switch(entry)

    def switch(self, entry: Entry) -> Entry:
        now, outer = time.perf_counter(), self.current
        wall = now - self._wall
        cpu = wall if wall < _SHORTEST_PAUSE else max(0.0, time.thread_time() - self._cpu)
        outer.cpu += cpu
        outer.wall += wall
        self._cpu += cpu
        self._wall, self.current = now, entry
        return outer

    def note_wait(self) -> None:
        """The job may wait from here on. Before, any idle time was spent behind other threads."""
        self.current.may_wait = True
        if self._idle_before is None:
            self._idle_before = _idle_clock()

    def renders(self) -> Renders:
        return {
            label: (each.count, each.cpu, max(0.0, each.wall - each.cpu) if each.may_wait else 0.0)
            for label, each in self._entries.items()
        }

    def __reduce__(self) -> tuple[type[Cost], tuple[object, ...]]:
        """As a job's note, it arrives in the controller as the job's cost."""
        return Cost, tuple(self.cost())

    def cost(self) -> Cost:
        waiting = 0.0 if self._idle_before is None else max(0.0, _idle_clock() - self._idle_before)
        modules = self.starts_python, self.module_calls, min(waiting, self.copying)
        cpu = time.thread_time() - self._began
        return Cost(cpu, waiting, self.renders(), *modules, self.items, self.loop_remedy, self.has_read_facts)
