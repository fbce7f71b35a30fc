"""Whole runs beside large results and large variables, which forks share and kept workers could each copy."""

import json

from benches.playbook import Playbook
from benches.suites.waiting import PSS
from benches.table import JOBS, REUSED, WALL, Column, Table

SIDES = ("stock", "stock+myelin")
LINES = 30_000
ROWS = 90_000
CPU = Column("cpu", "CPU, s", "less")


def figures(run) -> dict:
    return {CPU.key: run.cpu, PSS.key: run.peak_megabytes, WALL.key: run.wall}


def registered(session, lines):
    hosts = session.hosts(24)
    return Playbook("reported/registered/site", hosts, session.forks(hosts), ssh=False, variables={"lines": lines})


def large_variable(session, rows):
    table = session.lab.temporary / f"table-{rows}.json"
    table.write_text(json.dumps({"routes": [list(range(row, row + 11)) for row in range(rows)]}))
    arguments = (f"--extra-vars=@{table}",)
    return Playbook("reported/large_variable/site", session.hosts(8), session.forks(), ssh=False, arguments=arguments)


def run(session):
    """CPU and peak memory with large results and a large variable; --scale multiplies them (1 repeat)"""
    lines, table_rows = LINES * session.options.scale, ROWS * session.options.scale
    rows = []
    for group, playbook in (
        (f"registered, {lines:,} lines a host", registered(session, lines)),
        (f"large_variable, {table_rows:,} rows", large_variable(session, table_rows)),
    ):
        rows += session.compare(group, [playbook], figures, sides=SIDES, repeats=1, interval=0.1, memory=True)
    note = "Whole runs on local hosts, whose modules count too."
    return Table("Large data", note, [JOBS, CPU, PSS, WALL, REUSED], rows)
