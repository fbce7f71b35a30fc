"""Run one playbook on several ansible-runner workers at once, each with a slice of the inventory.

FOLDER is an ansible-runner input folder, with project/ and inventory/. Each WORKER is a shell command that starts
`ansible-runner worker` where Ansible and Myelin are installed.
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path


def hosts_of(folder: Path) -> list[str]:
    listing = subprocess.check_output(["ansible-inventory", "--inventory", folder / "inventory", "--list"])
    return sorted({host for group in json.loads(listing).values() for host in group.get("hosts", ())})


def start(folder: Path, playbook: str, hosts: list[str], worker: str, results: Path) -> subprocess.Popen[bytes]:
    results.mkdir(parents=True)
    transmit = shlex.join(["ansible-runner", "transmit", str(folder), "-p", playbook, "--limit", ",".join(hosts)])
    process = shlex.join(["ansible-runner", "process", str(results), "--ident", "run"])
    with open(results / "output", "w") as output:
        return subprocess.Popen(f"{transmit} | {worker} | {process}", shell=True, stdout=output)


def status_of(results: Path) -> str:
    status = results / "artifacts" / "run" / "status"
    return status.read_text() if status.exists() else "no answer"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("playbook", metavar="PLAYBOOK")
    parser.add_argument("workers", metavar="WORKER", nargs="+")
    parser.add_argument("--results", type=Path, required=True, help="a new folder for each slice's output and events")
    options = parser.parse_args()
    if options.results.exists():
        parser.error(f"{options.results} exists. Name a new folder.")
    if not (hosts := hosts_of(options.folder)):
        parser.error(f"{options.folder / 'inventory'} has no hosts.")

    # An empty limit would mean every host.
    workers = options.workers[: len(hosts)]
    pipelines = {}
    for index, worker in enumerate(workers):
        results = options.results / f"slice{index + 1}"
        pipelines[results] = start(options.folder, options.playbook, hosts[index :: len(workers)], worker, results)
    for results, pipeline in pipelines.items():
        pipeline.wait()
        print(f"{results}: {status_of(results)}")
    return int(any(status_of(results) != "successful" for results in pipelines))


if __name__ == "__main__":
    sys.exit(main())
