"""How the cost of a job, and memory, grow with the inventory."""

from benches.playbook import Playbook
from benches.suites import cpu
from benches.table import JOBS, WALL, Column, Table

SIZES = (300, 3000, 10000)
COLUMNS = [JOBS, cpu.PER_JOB, cpu.CONTROLLER, Column(WALL.key, WALL.heading), Column("pss", "Peak PSS, MB")]


def figures(whole, setup) -> dict:
    return cpu.figures(whole, setup) | {"pss": whole.peak_megabytes}


def run(session):
    """CPU per job and peak memory on 300, 3,000 and 10,000 hosts (1 repeat)"""
    largest = session.hosts(SIZES[-1])
    sizes = [size for size in SIZES if size < largest] + [largest]
    rows = []
    for size in sizes:
        playbook = Playbook("wide", size, session.forks(), ssh=False)
        playbooks = [playbook, playbook.setup_only()]
        rows += session.compare(
            f"{size:,} hosts", playbooks, figures, sides=("stock+myelin",), repeats=1, interval=0.2, memory=True
        )
    smallest = rows[0].group
    for row in rows:
        if row.group != smallest:
            row.against.append([smallest, row.side])
    return Table("Very many hosts", f"wide.yml, {session.forks()} forks.", COLUMNS, rows)
