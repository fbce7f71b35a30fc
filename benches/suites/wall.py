"""Wall time of whole runs, start-up included."""

from benches.playbook import Playbook
from benches.table import JOBS, REUSED, WALL, Table


def figures(run) -> dict:
    return {WALL.key: run.wall}


def many_hosts(session):
    """wall time of mixed.yml on 100 hosts, against Mitogen pinned and unpinned (1 repeat)"""
    playbook = Playbook("mixed", session.hosts(100), session.forks())
    sides = ("mitogen", "mitogen-unpinned", "mitogen+myelin")
    rows = session.compare("mixed.yml", [playbook], figures, sides=sides, repeats=1)
    note = f"{playbook.hosts} hosts over loopback SSH, {playbook.forks} forks."
    return Table("Wall time", note, [JOBS, WALL, REUSED], rows)


def single_task(session):
    """one task on one host, against stock (7 repeats)"""
    rows = []
    for group, workload in (("debug", "logic"), ("ping over SSH", "ping")):
        playbook = Playbook(workload, 1, session.forks()).setup_only()
        rows += session.compare(group, [playbook], figures, sides=("stock", "stock+myelin"), repeats=7)
    return Table("One host, one task", "The whole run, from start to exit.", [WALL], rows)


def delegated_waits(session):
    """4 hosts that each delegate a 3 s sleep to localhost (1 repeat)"""
    playbook = Playbook("delegated_waits", session.hosts(4), session.forks())
    sides = ("stock", "mitogen", "mitogen+myelin")
    rows = session.compare("delegated_waits.yml", [playbook], figures, sides=sides, repeats=1)
    note = f"{playbook.hosts} sleeps of 3 s on the controller: {3 * playbook.hosts} s if they run one after another."
    return Table("Tasks delegated to localhost", note, [WALL], rows)
