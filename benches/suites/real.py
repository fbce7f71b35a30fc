"""Whole runs of public projects, on fresh targets for each side."""

from benches.errors import BenchError
from benches.real import files
from benches.real.deployment import Deployment
from benches.real.downloads import REQUIREMENTS, Downloads
from benches.real.projects import PROJECTS
from benches.session import progress, require_same_work, reuse, take_turns
from benches.table import JOBS, REUSED, WALL, Column, Table

HOSTS = 6
SIDES = ("stock", "stock+myelin", "mitogen", "mitogen+myelin", "myelin-transport")
CPU = Column("cpu", "CPU, s", "less")


def compare(session, deployment) -> list:
    rows, first = session.rows(deployment.project, SIDES), None
    for side in take_turns(list(rows), session.repeats(1)):
        label = f"{deployment.project}, {side.name}"
        run, left = deployment.run(side, delay=session.options.delay), files.left_on_targets(deployment.folder)
        progress(f"{label}: {run.jobs} jobs, {run.cpu:.1f} s of CPU, {len(left)} files")
        first = first or (run, left)
        require_same_work(label, first[0], run)
        if different := files.differences(first[1], left):
            raise BenchError(f"{label} left other files than the first run did: {', '.join(different[:20])}")
        rows[side].add({JOBS.key: run.jobs, CPU.key: run.cpu, WALL.key: run.wall} | reuse(run.lanes))
    return list(rows.values())


def run(session):
    """whole runs of public projects on 6 throwaway targets, as root (downloads them into build/; 1 repeat)"""
    downloads = Downloads(session.options.downloads.absolute())
    downloads.fetch()
    hosts, names, rows = session.hosts(HOSTS), session.options.projects or PROJECTS, []
    for name in names:
        rows += compare(session, Deployment(name, hosts, downloads, session.lab.folder / name))
    note = (
        f"{hosts} hosts over loopback SSH, {hosts} forks, with {' and '.join(REQUIREMENTS[:2])} on Python 3.12. "
        + (f"Each packet is delayed by {session.options.delay} ms. " if session.options.delay else "")
        + " ".join(f"{PROJECTS[name].__doc__}." for name in names)
    )
    return Table("Real projects", note, [JOBS, CPU, WALL, REUSED], rows)
