"""Memory and CPU of a controller whose jobs are all waiting on their targets."""

from benches.errors import BenchError
from benches.playbook import Playbook
from benches.table import REUSED, WALL, Column, Table

# The last connections are still settling when their targets begin to wait.
SETTLE_SECONDS = 1
LEAST_STEADY_SECONDS = 2

IN_FLIGHT = Column("in_flight", "Most waiting at once")
PSS = Column("pss", "Peak PSS, MB", "less")
IDLE = Column("idle", "CPU while all wait, % of a core", "less")
MEMORY_NOTE = "PSS is that of the controller's processes, ssh clients aside."


def memory_figures(run) -> dict:
    peak = run.peak_megabytes
    return {IN_FLIGHT.key: max(sample["waiting"] for sample in run.samples), PSS.key: peak, WALL.key: run.wall}


def idle_percent(run, in_flight) -> float:
    steady = [sample for sample in run.samples if sample["waiting"] == in_flight]
    steady = [sample for sample in steady if sample["time"] >= steady[0]["time"] + SETTLE_SECONDS]
    if not steady or steady[-1]["time"] - steady[0]["time"] < LEAST_STEADY_SECONDS:
        raise BenchError(f"{in_flight} targets never waited together for long enough: raise --seconds.")
    first, last = steady[0], steady[-1]
    return 100 * (last["cpu"] - first["cpu"]) / (last["time"] - first["time"])


def compare(session, playbook, figures, sides, **more):
    group, server = f"{playbook.hosts:,} hosts, {playbook.forks:,} forks", session.lab.sshd.pid
    sampling = {"interval": 0.5, "memory": True, "server": server}
    return session.compare(group, [playbook], figures, sides=sides, repeats=1, **sampling, **more)


def sleepers(session, hosts, seconds) -> Playbook:
    hosts = session.hosts(hosts)
    return Playbook("wait", hosts, session.forks(hosts), variables={"seconds": session.options.seconds or seconds})


def idle(session):
    """idle CPU and peak memory on wait.yml, 32 hosts and forks (1 repeat)"""
    playbook = sleepers(session, hosts=32, seconds=15)

    def figures(run):
        return memory_figures(run) | {IDLE.key: idle_percent(run, min(playbook.hosts, playbook.forks))}

    rows = compare(session, playbook, figures, ("mitogen", "mitogen+myelin"))
    note = f"wait.yml over loopback SSH, {playbook.variables['seconds']} s. {MEMORY_NOTE}"
    return Table("A controller that waits", note, [IN_FLIGHT, IDLE, PSS, WALL], rows)


def threads(session):
    """peak memory on wait.yml under `threading`, 128 hosts and forks (1 repeat)"""
    playbook = sleepers(session, hosts=128, seconds=30)
    rows = compare(session, playbook, memory_figures, ("mitogen", "mitogen+myelin-threading"))
    note = f"wait.yml over loopback SSH, {playbook.variables['seconds']} s. {MEMORY_NOTE}"
    return Table("Memory at high forks", note, [IN_FLIGHT, PSS, WALL, REUSED], rows)


def thousand(session):
    """peak memory with 1,000 `raw` jobs in flight under `threading` (1 repeat)"""
    hosts, gate = session.hosts(1000), str(session.lab.temporary / "gate")
    playbook = Playbook("gate", hosts, session.forks(hosts), variables={"gate": gate})
    # Without Mitogen, which would start an interpreter on each target even for `raw`.
    sides = ("stock+myelin-threading",)
    rows = compare(session, playbook, memory_figures, sides, gate=[gate, min(hosts, playbook.forks)])
    note = f"gate.yml over loopback SSH: each job waits until all have started. {MEMORY_NOTE}"
    return Table("Very many jobs in flight", note, [IN_FLIGHT, PSS, WALL, REUSED], rows)
