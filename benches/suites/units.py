"""What each optimisation wins, by running without it.

A shared machine's speed drifts by far more than most of them win. So a playbook's variants all run at once, taking
turns on one CPU, and the drift falls on them alike.
"""

import importlib.util
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from benches.errors import BenchError
from benches.playbook import ROOT, Invocation, Playbook
from benches.session import progress
from benches.sides import SIDES
from benches.suites import third_party
from benches.table import Column, Row, Table

PACKAGE = "ansible_myelin"
SPEED = "_ansible.speed"
# With more, how many workers a run starts would depend on its rivals.
FORKS = 2
EVERYTHING = "everything on"
CPU = Column("cpu", "CPU, s", "more")


def _cases(forks):
    """Each playbook and side, with the optimisations that it suits best."""
    local, mitogen = SIDES["stock+myelin"], SIDES["mitogen+myelin"]
    for playbook, side, units in (
        (Playbook("logic", 48, forks), local, "fields plain_values templates plugin_lookup options deferral"),
        (Playbook("variables", 80, forks, ssh=False), local, "facts tags vars_files"),
        (Playbook("wide", 1500, forks, ssh=False), local, "host_lists"),
        (Playbook("includes", 1, forks, ssh=False), local, "includes"),
        (third_party.playbook(4, forks), mitogen, "callers warmth"),
    ):
        yield playbook, side, [f"{SPEED}.{unit}" for unit in units.split()]
    yield Playbook("mixed", 2, forks), mitogen, ["_mitogen.module_scans"]


def _require_all(modules):
    folder = Path(importlib.util.find_spec(PACKAGE).origin).parent.joinpath(*SPEED.split("."))
    present = {f"{SPEED}.{path.stem}" for path in folder.glob("*.py") if path.stem not in ("__init__", "events")}
    if odd := present ^ {module for module in modules if module.startswith(SPEED)}:
        raise BenchError(f"The cases in {__name__} and the installed optimisations differ in {min(odd)}.")


def _without(lab, playbook, module):
    environment = {"PYTHONPATH": str(ROOT / "benches" / "plugins" / "without")}
    if module:
        environment["BENCH_WITHOUT"] = f"{PACKAGE}.{module}"
    variables = playbook.variables | {"scratch": str(lab.temporary / f"without-{module}")}
    return replace(playbook, environment=playbook.environment | environment, variables=variables)


def _measure_together(invocations):
    one_cpu = {min(os.sched_getaffinity(0))}
    # A thread's affinity is its own, and its children inherit it.
    with ThreadPoolExecutor(len(invocations), initializer=os.sched_setaffinity, initargs=(0, one_cpu)) as threads:
        return list(threads.map(Invocation.measure, invocations))


def run(session):
    """CPU of whole runs with each optimisation left out (1 repeat)"""
    cases, lab, repeats = list(_cases(session.forks(FORKS))), session.lab, session.repeats(1)
    _require_all([module for *_, modules in cases for module in modules])
    rows = []
    for playbook, side, modules in cases:
        session.warm_up(side)
        group = f"{playbook.workload}.yml"
        own = {None: Row(group, EVERYTHING)}
        own |= {name: Row(group, f"without {name.rpartition('.')[2]}", [[group, EVERYTHING]]) for name in modules}
        for _ in range(repeats):
            runs = _measure_together([Invocation(lab, _without(lab, playbook, module), side) for module in own])
            for row, each in zip(own.values(), runs, strict=True):
                progress(f"{group}, {row.side}: {each.cpu:.1f} s")
                row.add({CPU.key: each.cpu})
        rows += own.values()
    return Table("Each optimisation", f"Whole runs, start-up included, {repeats} of each.", [CPU], rows)
