"""Follows each piece of `myelin report`'s advice, and sets what it saved beside the estimate."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from benches import markdown
from benches.errors import BenchError
from benches.playbook import Invocation, Playbook
from benches.session import progress
from benches.sides import SIDES
from benches.table import Column, Row, Table

COLUMNS = [
    Column("before", "Wall before, s"),
    Column("estimate", "Estimate, s"),
    Column("saved", "Saved, s"),
    Column("ratio", "Saved over estimate"),
]
ADVICE = re.compile(r"^  \d\. Saves about ([\d.]+) s\.(?:.*\n)+? {7}(\S.*)", re.M)
MYELIN = SIDES["stock+myelin"]


def _setting(variable):
    return lambda playbook, side, value: (replace(playbook, environment=playbook.environment | {variable: value}), side)


def _variable(name):
    return lambda playbook, side, value: (replace(playbook, variables=playbook.variables | {name: value}), side)


def _side(name):
    return lambda playbook, side, value: (playbook, SIDES[name])


def _edit(playbook, side, value):
    """The playbook has the advised edit under a condition."""
    return _variable("followed")(playbook, side, True)


def _forks(playbook, side, value):
    return replace(playbook, forks=int(value)), side


# The start of the advised line, the run, and how it is followed.
CASES = (
    ("forks", Playbook("wait", 6, 2, variables={"seconds": 1}), MYELIN, _forks),
    ("transport", Playbook("mixed", 2, 2), MYELIN, _side("myelin-transport")),
    (
        "pipelining",
        Playbook("mixed", 2, 2, environment={"ANSIBLE_PIPELINING": "0"}),
        MYELIN,
        _setting("ANSIBLE_PIPELINING"),
    ),
    ("gather_facts", Playbook("advice/facts", 2, 2), MYELIN, _edit),
    ("gathering", Playbook("advice/gathering", 2, 2), MYELIN, _setting("ANSIBLE_GATHERING")),
    ("trusted_plugins", Playbook("advice/plugin", 50, 4, ssh=False), MYELIN, _setting("MYELIN_TRUSTED_PLUGINS")),
    ("name", Playbook("advice/packages", 1, 1), MYELIN, _edit),
    ("myelin_loop_forks", Playbook("advice/loop", 1, 1), MYELIN, _variable("myelin_loop_forks")),
    ("- set_fact", Playbook("advice/variable", 2, 2, ssh=False), MYELIN, _edit),
    ("strategy", Playbook("advice/uneven", 4, 4, ssh=False), MYELIN, _setting("ANSIBLE_STRATEGY")),
    ("process_model", Playbook("logic", 16, 4, ssh=False), SIDES["stock+myelin-forking"], _side("stock+myelin")),
)


def _advised(report, start):
    """The estimate and the value of the line that begins with `start`, if there is one."""
    text = subprocess.check_output([Path(sys.executable).with_name("myelin"), "report", report], text=True)
    lines = ((float(estimate), re.fullmatch(rf"{start}(?: =|:) (.*)", line)) for estimate, line in ADVICE.findall(text))
    return next(((estimate, found[1]) for estimate, found in lines if found), None)


def _follow(session, start, playbook, side, follow) -> dict:
    session.warm_up(side)
    before = Invocation(session.lab, playbook, side)
    wall = before.measure().wall
    if not (advised := _advised(before.report, start)):
        return {"before": wall, "ratio": 0}
    estimate, value = advised
    saved = wall - Invocation(session.lab, *follow(playbook, side, value)).measure().wall
    progress(f"{start}: saved {saved:.1f} s of {wall:.1f} s, against an estimate of {estimate:.1f} s")
    return {"before": wall, "estimate": estimate, "saved": saved, "ratio": saved / estimate}


def run(session):
    """what following the report's advice saves, against its estimate (1 repeat)"""
    rows = []
    for start, playbook, side, follow in CASES:
        rows.append(row := Row(f"{playbook.workload}.yml", f"`{start}`"))
        for _ in range(session.repeats(1)):
            row.add(_follow(session, start, playbook, side, follow))
    table = Table("Following the advice", "Whole runs, before and after the advised change.", COLUMNS, rows)
    if wrong := ", ".join(row.side for row in rows if not 0.5 <= row.median("ratio") <= 2):
        raise BenchError(f"Not advised, or not within a factor of two: {wrong}\n{markdown.render(table)}")
    return table
