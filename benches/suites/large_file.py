"""The mux's throughput."""

import os

from benches.playbook import Playbook
from benches.table import WALL, Column, Table

# Ansible's default arguments, less the -C that Mitogen too would pass on.
NO_COMPRESSION = {"ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=60s"}
COLUMNS = [
    Column("cpu", "CPU, s", "less"),
    Column("transfer", "Less that for an empty file, s", "less"),
    Column("ssh", "ssh clients' CPU, s"),
    WALL,
]


def figures(large, empty) -> dict:
    cpu = large.cpu - large.ssh_cpu
    return {"cpu": cpu, "transfer": cpu - (empty.cpu - empty.ssh_cpu), "ssh": large.ssh_cpu, WALL.key: large.wall}


def run(session):
    """CPU to copy 200 MB to 4 hosts, ssh clients aside"""
    megabytes, hosts = session.options.megabytes, session.hosts(4)
    playbooks = []
    for size in (megabytes, 0):
        source = session.lab.temporary / f"{size}.bin"
        with source.open("wb") as file:
            file.writelines(os.urandom(1_000_000) for _ in range(size))
        variables = {"source": str(source), "mitogen_ssh_compression": False}
        playbooks.append(Playbook("copy", hosts, session.forks(), variables=variables, environment=NO_COMPRESSION))
    # An ssh client's time is its last sample. Mitogen's clients live, idle, past the transfer, so none is missed.
    rows = session.compare("copy.yml", playbooks, figures, sides=("mitogen", "mitogen+myelin"), interval=0.05)
    note = f"{megabytes} MB to {hosts} hosts over loopback SSH, compression off. CPU leaves out the ssh clients."
    return Table("One large file", note, COLUMNS, rows)
