"""What each optimisation wins, by running without it.

A shared machine's speed drifts by far more than most of them win. So a playbook's variants all run at once, taking
turns on one CPU, and the drift falls on them alike.
"""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from benches.errors import BenchError
from benches.playbook import Playbook
from benches.sides import SIDES
from benches.suites import reported, roles, third_party
from benches.table import Column, Row, Table

# With more, how many workers a run starts would depend on its rivals.
FORKS = 2
EVERYTHING = "everything on"
CPU = Column("cpu", "CPU, s", "more")


def _cases(session, forks):
    """Each playbook and side, with the optimisations that it suits best."""
    local, mitogen = SIDES["stock+myelin"], SIDES["mitogen+myelin"]
    # Some save what each new process would repeat.
    forking = SIDES["stock+myelin-forking"]
    for playbook, side, units in (
        (Playbook("logic", 48, forks), local, "fields templates plugin_lookup options deferral"),
        (Playbook("variables", 80, forks, ssh=False), local, "facts vars_files group_vars"),
        (roles.playbook(session, 30), local, "layers"),
        (Playbook("wide", 1500, forks, ssh=False), local, "host_lists"),
        (Playbook("includes", 1, forks, ssh=False), local, "includes tags"),
        (Playbook("groups", 8, forks, ssh=False), local, "inventory_edits"),
        (Playbook("mixed", 1, forks), local, "module_imports"),
        (reported.playbook("fleet", 30, forks), local, "host_variables values"),
        (reported.playbook("accumulate", 1, forks), local, "containers"),
        (reported.playbook("secrets", 8, forks), forking, "vault preload"),
        (third_party.playbook(4, forks), mitogen, "callers collection_code"),
    ):
        yield playbook, side, units.split()
    yield Playbook("mixed", 2, forks), mitogen, ["module_scans"]


def _require_all(names):
    doctor = [Path(sys.executable).with_name("myelin"), "doctor", "--patches", "--json"]
    listed = json.loads(subprocess.check_output(doctor, stdin=subprocess.DEVNULL))["patches"]
    if odd := names ^ {line["name"] for line in listed if line["is_optimisation"]}:
        raise BenchError(f"The cases in {__name__} and the installed optimisations differ in {min(odd)}.")


def _without(playbook, name):
    return replace(playbook, environment=playbook.environment | {"MYELIN_OPTIMISATIONS": f"-{name}" if name else "all"})


def run(session):
    """CPU of whole runs with each optimisation left out (1 repeat)"""
    cases, repeats = list(_cases(session, session.forks(FORKS))), session.repeats(1)
    # `loops` saves no CPU, and has a table of its own.
    _require_all({"loops", *(name for *_, names in cases for name in names)})
    rows = []
    for playbook, side, names in cases:
        group = f"{playbook.workload.removeprefix(f'{session.lab.folder}/')}.yml, {side.name}"
        own = {None: Row(group, EVERYTHING)}
        own |= {name: Row(group, f"without {name}", [[group, EVERYTHING]]) for name in names}
        for _ in range(repeats):
            runs = session.measure_together(group, [_without(playbook, name) for name in own], side)
            for row, each in zip(own.values(), runs, strict=True):
                row.add({CPU.key: each.cpu})
        rows += own.values()
    return Table("Each optimisation", f"Whole runs, start-up included, {repeats} of each.", [CPU], rows)
