"""Compares sides fairly: warmed up, taking turns, and only if they did the same work."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from benches.errors import BenchError
from benches.playbook import Invocation, Playbook
from benches.sides import SIDES
from benches.table import Row

HOSTS = 32
FORKS = 16
REPEATS = 3


def progress(text):
    print(text, file=sys.stderr, flush=True)


def take_turns(contenders, repeats):
    """Every other round runs backwards, so that a machine's drift favours nobody."""
    for round_number in range(repeats):
        yield from reversed(contenders) if round_number % 2 else contenders


class Session:
    """Each benchmark passes its own defaults, and the command line's `options` overrule them."""

    def __init__(self, lab, options):
        self.lab = lab
        self.options = options
        self._warm = set()

    def hosts(self, default=HOSTS):
        return self.options.hosts or default

    def forks(self, default=FORKS):
        return self.options.forks or default

    def repeats(self, default=REPEATS):
        return self.options.repeats or default

    def rows(self, group, sides) -> dict:
        """An empty row for each side."""
        chosen = [SIDES[name] for name in self.options.sides or sides]
        return {
            side: Row(group, side.name, [[group, other.name] for other in chosen if side.is_compared_with(other)])
            for side in chosen
        }

    def compare(self, group, playbooks, figures, *, sides, repeats=REPEATS, **sampling) -> list[Row]:
        """A row for each side. `figures` turns one run of each of the `playbooks` into a dict of numbers."""
        rows, first = self.rows(group, sides), None
        for side in take_turns(list(rows), self.repeats(repeats)):
            self.warm_up(side)
            runs = [Invocation(self.lab, playbook, side).measure(**sampling) for playbook in playbooks]
            progress(f"{group}, {side.name}: {runs[0].jobs} jobs, {sum(run.wall for run in runs):.1f} s")
            first = first or runs
            for expected, run in zip(first, runs, strict=True):
                require_same_work(f"{group}, {side.name}", expected, run)
            rows[side].add(figures(*runs) | {"jobs": runs[0].jobs} | reuse(runs[0].lanes))
        return list(rows.values())

    def measure_together(self, group, playbooks, side) -> list:
        """Run them at once, taking turns on one CPU, so that the machine's drift falls on them alike."""
        self.warm_up(side)
        invocations = []
        for number, playbook in enumerate(playbooks):
            variables = playbook.variables | {"scratch": str(self.lab.temporary / f"scratch-{number}")}
            invocations.append(Invocation(self.lab, replace(playbook, variables=variables), side))
        one_cpu = {min(os.sched_getaffinity(0))}
        # A thread's affinity is its own, and its children inherit it.
        with ThreadPoolExecutor(len(invocations), initializer=os.sched_setaffinity, initargs=(0, one_cpu)) as threads:
            runs = list(threads.map(Invocation.measure, invocations))
        for run in runs:
            require_same_work(group, runs[0], run)
        progress(f"{group}: {', '.join(f'{run.cpu:.1f}' for run in runs)} s of CPU")
        return runs

    def warm_up(self, side):
        """The first run in a new environment compiles bytecode and fills the page cache."""
        kind = (side.mitogen, bool(side.process_model))
        if kind not in self._warm:
            Invocation(self.lab, Playbook("ping", 1, 1, ssh=False).setup_only(), side).measure()
            self._warm.add(kind)


def require_same_work(label, expected, run):
    if (run.jobs, run.recap) != (expected.jobs, expected.recap):
        raise BenchError(f"{label}: {run.jobs} jobs and {run.recap}, not {expected.jobs} and {expected.recap}")


def reuse(lanes) -> dict:
    return {"reused": 100 * (lanes["persistent"] + lanes["thread"]) / sum(lanes.values())} if lanes else {}
