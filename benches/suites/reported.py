"""Whole runs of the shapes that Ansible's users report as slow."""

from benches.playbook import WORKLOADS, Playbook
from benches.suites.data import CPU, SIDES
from benches.table import JOBS, REUSED, WALL, Table

HOSTS = {"fleet": 60, "few_of_many": 5000, "secrets": 20, "accumulate": 1, "gather_delegated": 200}


def playbook(session, name):
    password = WORKLOADS / "reported" / name / "vault_password"
    arguments = (f"--vault-password-file={password}",) if password.exists() else ()
    hosts = session.hosts(HOSTS[name])
    return Playbook(f"reported/{name}/site", hosts, session.forks(), ssh=False, arguments=arguments)


def run(session):
    """Whole runs of playbooks that are heavy on variables, loops and vault"""
    rows = []
    for name in HOSTS:
        rows += session.compare(
            name, [playbook(session, name)], lambda run: {CPU.key: run.cpu, WALL.key: run.wall}, sides=SIDES
        )
    return Table("Reported shapes", "Whole runs on local hosts.", [JOBS, CPU, WALL, REUSED], rows)
