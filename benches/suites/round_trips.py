"""What a task costs on a real network, where waiting for answers takes most of the time."""

import json

from benches.playbook import Playbook
from benches.table import Column, Table
from tests.support.relay import Relay

COLUMNS = [
    Column("command", "command", "less"),
    Column("unchanged", "copy, unchanged", "less"),
    Column("changed", "copy, changed", "less"),
]


def run(session):
    """round trips over SSH for each task, with pipelining and without"""
    counter, rows = session.lab.temporary, []

    def figures(_) -> dict:
        return json.loads((counter / "counts.json").read_text())

    with Relay(session.lab.sshd.port, counter, delay=0.02) as relay:
        for group, pipelining in (("Pipelining", "true"), ("No pipelining", "false")):
            variables = {"counter": str(counter), "ansible_port": relay.port}
            playbook = Playbook(
                "round_trips", 1, 1, variables=variables, environment={"ANSIBLE_PIPELINING": pipelining}
            )
            rows += session.compare(group, [playbook], figures, sides=("stock", "myelin-transport"), repeats=1)
    return Table("Round trips for each task", "Counted by a relay on one host's shared connection.", COLUMNS, rows)
