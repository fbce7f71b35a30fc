"""CPU per job: the whole playbook less its set-up play, divided by the jobs that the difference ran."""

from benches.errors import BenchError
from benches.playbook import Playbook
from benches.table import JOBS, REUSED, WALL, Column, Table

WORKLOADS = ("logic", "ping", "mixed", "facts", "roles")
SIDES = ("mitogen", "mitogen+myelin")
# Stock is slow over SSH, so by default it runs only the workload that never connects.
STOCK_SIDES = ("stock", "stock+myelin")
FACTS_HOSTS = 5

PER_JOB = Column("cpu_per_job", "CPU per job, ms", "less")
CONTROLLER = Column("controller_per_job", "Of which the controller process, ms")
COLUMNS = [JOBS, PER_JOB, CONTROLLER, WALL, REUSED]


def figures(whole, setup) -> dict:
    jobs = whole.jobs - setup.jobs
    return {
        PER_JOB.key: 1000 * (whole.cpu - setup.cpu) / jobs,
        CONTROLLER.key: 1000 * (whole.controller_cpu - setup.controller_cpu) / jobs,
        WALL.key: whole.wall,
    }


def compare(session, group, playbook, **how):
    return session.compare(group, [playbook, playbook.setup_only()], figures, **how)


def note(session, hosts) -> str:
    return (
        f"{hosts} hosts over loopback SSH, {session.forks()} forks, {session.repeats()} runs a side. "
        "Jobs and wall time are for the whole playbook."
    )


def per_job(session):
    """CPU per job on each workload, over SSH"""
    workloads = session.options.workloads or WORKLOADS
    if "facts" in workloads and session.hosts() < FACTS_HOSTS:
        raise BenchError(f"facts.yml reads {FACTS_HOSTS} hosts' facts: raise --hosts, or choose other --workloads.")
    rows = []
    for name in workloads:
        sides = STOCK_SIDES + SIDES if name == "logic" else SIDES
        rows += compare(session, f"{name}.yml", Playbook(name, session.hosts(), session.forks()), sides=sides)
    return Table("CPU per job", note(session, session.hosts()), COLUMNS, rows)


def models(session):
    """CPU per job on mixed.yml under `pool` and `threading`"""
    playbook = Playbook("mixed", session.hosts(), session.forks())
    rows = compare(session, "mixed.yml", playbook, sides=("mitogen+myelin", "mitogen+myelin-threading"))
    return Table("CPU per job by process model", note(session, session.hosts()), COLUMNS, rows)
