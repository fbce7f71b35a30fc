"""Runs one playbook on local hosts without and with Myelin, and prints both times."""

import sys

from benches.errors import BenchError
from benches.lab import Lab
from benches.playbook import Invocation, Playbook
from benches.sides import SIDES

PLAYBOOK = Playbook("logic", hosts=24, forks=8, ssh=False)
CONTENDERS = {"without Myelin": SIDES["stock"], "with Myelin": SIDES["stock+myelin"]}


def main():
    print(f"benches/workloads/{PLAYBOOK.workload}.yml on {PLAYBOOK.hosts} local hosts, {PLAYBOOK.forks} forks")
    runs = []
    with Lab() as lab:
        for label, side in CONTENDERS.items():
            Invocation(lab, PLAYBOOK.setup_only(), side).measure()  # So that neither pays for compiling bytecode.
            run = Invocation(lab, PLAYBOOK, side).measure()
            print(f"  {label + ':':<16}{run.wall:5.1f} s, {run.cpu:5.1f} s of CPU, {run.jobs} jobs", flush=True)
            runs.append(run)
    without, with_myelin = runs
    if without.recap != with_myelin.recap:
        raise BenchError(f"The recaps differ.\nWithout Myelin: {without.recap}\nWith Myelin: {with_myelin.recap}")
    speed, saving = without.wall / with_myelin.wall, without.cpu / with_myelin.cpu
    print(f"The same recap, {speed:.1f} times as fast, on {saving:.1f} times less CPU, start-up included.")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
