"""Whole runs of the shapes that Ansible's users report as slow."""

from benches.playbook import WORKLOADS, Playbook
from benches.suites.data import CPU, SIDES
from benches.table import JOBS, REUSED, WALL, Table

HOSTS = {"fleet": 60, "few_of_many": 5000, "secrets": 20, "accumulate": 1, "gather_delegated": 200}


def playbook(name, hosts, forks):
    password = WORKLOADS / "reported" / name / "vault_password"
    arguments = (f"--vault-password-file={password}",) if password.exists() else ()
    return Playbook(f"reported/{name}/site", hosts, forks, ssh=False, arguments=arguments)


def run(session):
    """Whole runs of playbooks that are heavy on variables, loops and vault"""
    rows = []
    for name, hosts in HOSTS.items():
        book = playbook(name, session.hosts(hosts), session.forks())
        rows += session.compare(name, [book], lambda run: {CPU.key: run.cpu, WALL.key: run.wall}, sides=SIDES)
    return Table("Reported shapes", "Whole runs on local hosts.", [JOBS, CPU, WALL, REUSED], rows)
