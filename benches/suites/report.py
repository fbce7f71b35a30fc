"""What it costs to collect the report's figures. The two variants run at once, taking turns on one CPU."""

from dataclasses import replace

from benches.playbook import Playbook
from benches.sides import SIDES
from benches.suites import third_party
from benches.table import Column, Row, Table

# With more, how many workers a run starts would depend on its rival.
FORKS = 2
WITHOUT, WITH = "no report", "with a report"
CPU = Column("cpu", "CPU, s", "more")


def _cases(forks):
    """Those with the cheapest jobs and the most templates, where it shows most."""
    local = SIDES["stock+myelin"]
    yield Playbook("logic", 96, forks, ssh=False), local
    yield Playbook("variables", 80, forks, ssh=False), local
    yield Playbook("wide", 1500, forks, ssh=False), local
    yield third_party.playbook(4, forks), SIDES["mitogen+myelin"]


def run(session):
    """CPU of whole runs with and without a report"""
    repeats, rows = session.repeats(), []
    for playbook, side in _cases(session.forks(FORKS)):
        group = f"{playbook.workload}.yml"
        pair = [Row(group, WITHOUT), Row(group, WITH, [[group, WITHOUT]])]
        variants = [replace(playbook, environment=playbook.environment | {"MYELIN_REPORT": ""}), playbook]
        for repeat in range(repeats):
            # Each is started first in turn.
            order = -1 if repeat % 2 else 1
            for row, each in zip(pair[::order], session.measure_together(group, variants[::order], side), strict=True):
                row.add({CPU.key: each.cpu})
        rows += pair
    return Table("Collecting the report", f"Whole runs, start-up included, {repeats} of each.", [CPU], rows)
