"""Run one playbook on several ansible-runner workers at once, each with a slice of the inventory.

FOLDER is an ansible-runner input folder, with project/ and inventory/. Each WORKER is a shell command that starts
`ansible-runner worker` where Ansible and Myelin are installed. It prints one recap, and exits as Ansible would.
"""

import argparse
import collections
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# The recap's columns, by the names that ansible-runner's events have for them.
COLUMNS = {"ok": "ok", "changed": "changed", "dark": "unreachable", "failures": "failed"}
COLUMNS |= {"skipped": "skipped", "rescued": "rescued", "ignored": "ignored"}
# Each worker reads these itself, so they keep their precedence and stay encrypted.
BESIDE_INVENTORY = ("group_vars", "host_vars", "vars_plugins")


def read_inventory(folder: Path) -> dict[str, Any]:
    listing = subprocess.run(
        ["ansible-inventory", "--inventory", folder / "inventory", "--list", "--export"],
        cwd=folder / "project",
        env=os.environ | {"ANSIBLE_VARS_ENABLED": ""},
        stdout=subprocess.PIPE,
    )
    if listing.returncode:
        sys.exit(listing.returncode)
    return json.loads(listing.stdout)


def sliced(inventory: dict[str, Any], hosts: set[str]) -> dict[str, Any]:
    """Every group with its variables, and only these hosts."""
    meta = inventory["_meta"]
    groups = {
        name: group | {"hosts": [host for host in group.get("hosts", ()) if host in hosts]}
        for name, group in inventory.items()
        if name != "_meta"
    }
    return groups | {"_meta": meta | {"hostvars": {host: meta["hostvars"].get(host, {}) for host in sorted(hosts)}}}


def write_input(folder: Path, inventory: dict[str, Any], copy: Path) -> None:
    """A copy of the input folder, with a script that prints `inventory` in place of its own."""
    shutil.copytree(
        folder, copy, symlinks=True, ignore=lambda here, _: ("inventory", "artifacts") if Path(here) == folder else ()
    )
    script = copy / "inventory"
    if (folder / "inventory").is_dir():
        script.mkdir()
        for name in BESIDE_INVENTORY:
            if (folder / "inventory" / name).is_dir():
                shutil.copytree(folder / "inventory" / name, script / name)
        script /= "slice"
    script.write_text(f"#!/bin/sh\ncat <<'END'\n{json.dumps(inventory)}\nEND\n")
    script.chmod(0o700)


def start(folder: Path, playbook: str, worker: str, results: Path) -> subprocess.Popen[bytes]:
    results.mkdir(parents=True)
    transmit = shlex.join(["ansible-runner", "transmit", str(folder), "-p", playbook])
    process = shlex.join(["ansible-runner", "process", str(results), "--ident", "run"])
    with open(results / "output", "w") as output:
        return subprocess.Popen(f"{transmit} | ({worker}) | {process}", shell=True, stdout=output)


def last_stats(artifacts: Path) -> dict[str, Any]:
    for path in sorted(artifacts.glob("job_events/*.json"), key=lambda path: -int(path.name.partition("-")[0])):
        if (event := json.loads(path.read_bytes()))["event"] == "playbook_on_stats":
            return event["event_data"]
    return {}


def finish(slices: list[Path]) -> int:
    recap: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    codes = []
    for results in slices:
        artifacts = results / "artifacts" / "run"
        stats = last_stats(artifacts)
        for key in COLUMNS:
            for host, count in stats.get(key, {}).items():
                recap[host][key] += count
        answered = (artifacts / "rc").exists()
        codes.append(int((artifacts / "rc").read_text()) if answered else 1)
        if codes[-1]:
            what = f"ended with {codes[-1]}" if answered else "got no answer from its worker"
            print(f"{results.name} {what}. See {results / 'output'}", file=sys.stderr)
    print("PLAY RECAP")
    for host, counts in sorted(recap.items()):
        print(f"{host:<26} :", *(f"{title}={counts[key]:<4}" for key, title in COLUMNS.items()))
    # In Ansible too, an unreachable host (4) outranks a failed one (2). A signal's number is negative.
    return max(code if code >= 0 else 128 - code for code in codes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("playbook", metavar="PLAYBOOK")
    parser.add_argument("workers", metavar="WORKER", nargs="+")
    parser.add_argument("--results", type=Path, required=True, help="a new folder for each slice's output and events")
    options = parser.parse_args()
    folder = options.folder.resolve()
    if options.results.exists():
        parser.error(f"{options.results} exists. Name a new folder.")
    if not (folder / "project").is_dir():
        parser.error(f"{options.folder} has no folder called project.")
    inventory = read_inventory(folder)
    if not (hosts := sorted({host for group in inventory.values() for host in group.get("hosts", ())})):
        parser.error(f"{options.folder / 'inventory'} has no hosts.")

    workers = options.workers[: len(hosts)]
    slices = [options.results / f"slice{number}" for number in range(1, len(workers) + 1)]
    with tempfile.TemporaryDirectory(prefix="slices-") as scratch:
        inputs = [Path(scratch, results.name) for results in slices]
        for index, copy in enumerate(inputs):
            # As AWX does: by name, and then every nth.
            write_input(folder, sliced(inventory, set(hosts[index :: len(workers)])), copy)
        pipelines = [
            start(copy, options.playbook, worker, results)
            for copy, worker, results in zip(inputs, workers, slices, strict=True)
        ]
        for pipeline in pipelines:
            pipeline.wait()
    return finish(slices)


if __name__ == "__main__":
    sys.exit(main())
