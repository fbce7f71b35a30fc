"""Loops whose items wait, with `myelin_loop_forks`."""

import json
import re

from benches.errors import BenchError
from benches.playbook import Invocation, Playbook
from benches.session import progress, take_turns
from benches.table import WALL, Column, Table

ITEMS = 40
LOOP_FORKS = 20
CPU = Column("cpu_per_item", "CPU per item, ms")
ITEM_LINE = re.compile(r"^\w+: \[(\S+)\].*", re.MULTILINE)


def lines_by_host(invocation) -> dict:
    lines = {}
    for match in ITEM_LINE.finditer(invocation.output.read_text()):
        lines.setdefault(match[1], []).append(match[0].rstrip())
    return lines


def compare(session, items, sides) -> list:
    variables = {"count": items, "myelin_loop_forks": LOOP_FORKS}
    playbook = Playbook("loops", session.hosts(2), session.forks(), variables=variables)
    rows, expected = session.rows(f"{items} items", sides), None
    for side in take_turns(list(rows), session.repeats(1)):
        session.warm_up(side)
        invocation = Invocation(session.lab, playbook, side)
        run = invocation.measure()
        progress(f"{items} items, {side.name}: {run.wall:.1f} s")
        lines = lines_by_host(invocation)
        expected = expected or lines
        if lines != expected or len(lines) != playbook.hosts:
            raise BenchError(f"{invocation.label} printed other lines than the side before it.")
        if side.process_model and json.loads(invocation.report.read_text())["loops"]["side_by_side"] != playbook.hosts:
            raise BenchError(f"{invocation.label} ran its items in order.")
        rows[side].add({WALL.key: run.wall, CPU.key: 1000 * run.cpu / (items * playbook.hosts)})
    return list(rows.values())


def run(session):
    """wall time of loops.yml on 2 hosts against stock, and of 10 times the items (1 repeat)"""
    rows = compare(session, ITEMS, ("stock", "stock+myelin", "myelin-transport"))
    # Stock would take over ten minutes, and without the transport the time goes to starting Python on the targets.
    rows += compare(session, 10 * ITEMS, ("myelin-transport",))
    note = f"loops.yml over loopback SSH with myelin_loop_forks = {LOOP_FORKS}. Each item waits for 1 to 3 s."
    return Table("A loop's items side by side", note, [WALL, CPU], rows)
