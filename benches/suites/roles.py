"""One host and very many roles: a job's variables are as large as the project."""

import json
import subprocess
import sys
from dataclasses import replace

from benches.playbook import WORKLOADS, Playbook
from benches.suites.data import CPU, SIDES
from benches.table import JOBS, WALL, Column, Table

ROLES = 100
PER_TASK = Column("per_task", "CPU per skipped task, ms", "more")
SKIPPED_TASKS = 2000


def playbook(session, roles=ROLES):
    folder = session.lab.folder / f"many_roles-{roles}"
    subprocess.run([sys.executable, WORKLOADS / "reported/many_roles/generate.py", folder, str(roles)], check=True)
    return Playbook(str(folder / "site"), 1, session.forks(), ssh=False)


def run(session):
    """a whole run of a play of 100 roles with 7,300 defaults, on one local host (1 repeat)"""
    rows = session.compare(
        "many_roles", [playbook(session)], lambda run: {CPU.key: run.cpu, WALL.key: run.wall}, sides=SIDES, repeats=1
    )
    return Table("Many roles", f"{ROLES} roles on one local host.", [JOBS, CPU, WALL], rows)


def _with_skipped_tasks(book, count):
    """The roles give the play their variables, and none of their tasks runs."""
    site = (WORKLOADS / book.workload).with_suffix(".yml")
    (play,) = json.loads(site.read_text())
    play["tasks"] = [{"debug": {}, "when": "service1_enabled | bool", "tags": "measured"}] * count
    site.with_name(f"skipping-{count}.yml").write_text(json.dumps([play]))
    return replace(book, workload=str(site.with_name(f"skipping-{count}")), arguments=("--tags=measured",))


def growth(session):
    """CPU of a skipped task in a play of 30 roles, and of 300 (1 repeat)"""
    rows = []
    for roles in (30, 300):
        book = playbook(session, roles)
        books = [_with_skipped_tasks(book, count) for count in (2, SKIPPED_TASKS + 2)]
        (row,) = session.compare(
            "skipped task",
            books,
            lambda few, many: {PER_TASK.key: 1000 * (many.cpu - few.cpu) / SKIPPED_TASKS},
            sides=["stock+myelin"],
            repeats=1,
        )
        rows.append(replace(row, side=f"{roles} roles", against=[["skipped task", "30 roles"]] * (roles > 30)))
    return Table("Growth with the roles", "One local host, under Myelin.", [PER_TASK], rows)
