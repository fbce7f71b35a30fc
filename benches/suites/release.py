"""CPU per job beside the last release, which `make bench` unpacks for the purpose."""

from dataclasses import replace

from benches.errors import BenchError
from benches.playbook import ROOT, Playbook
from benches.sides import SIDES
from benches.suites import cpu
from benches.table import Column, Row, Table

RELEASED = ROOT / "build" / "release" / "site"
PER_JOB = Column(cpu.PER_JOB.key, cpu.PER_JOB.heading, "more")


def run(session):
    """CPU per job on each workload, against the last release"""
    if not (RELEASED / "ansible_myelin").is_dir():
        raise BenchError(f"{RELEASED} has no release: run `make bench BENCH=release`.")
    side, rows = SIDES["mitogen+myelin"], []
    for name in session.options.workloads or cpu.WORKLOADS:
        group, current = f"{name}.yml", Playbook(name, session.hosts(), session.forks())
        playbooks = [replace(current, environment={"PYTHONPATH": str(RELEASED)}), current]
        pair = Row(group, "last release"), Row(group, "this tree", [[group, "last release"]])
        for _ in range(session.repeats()):
            wholes = session.measure_together(group, playbooks, side)
            setups = session.measure_together(group, [each.setup_only() for each in playbooks], side)
            for row, whole, setup in zip(pair, wholes, setups, strict=True):
                row.add(cpu.figures(whole, setup))
        rows += pair
    note = f"{session.hosts()} hosts over loopback SSH under Mitogen, {session.forks()} forks, both sides at once."
    return Table("Against the last release", note, [PER_JOB, cpu.CONTROLLER], rows)
