"""Saves and loads tables, with a description of what they were measured on."""

import dataclasses
import importlib.metadata
import json
import os
import platform
from pathlib import Path

from benches.table import Table


def describe_machine() -> str:
    parts = []
    for package in ("ansible-core", "mitogen"):
        try:
            parts.append(f"{package} {importlib.metadata.version(package)}")
        except importlib.metadata.PackageNotFoundError:
            parts.append(f"no {package}")
    processors = f"{len(os.sched_getaffinity(0))} CPUs ({_processor()})"
    return ", ".join([*parts, f"Python {platform.python_version()}", processors])


def _processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def save(path: Path, machine: str, tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    saved = {"machine": machine, "tables": [dataclasses.asdict(table) for table in tables]}
    path.write_text(json.dumps(saved, indent=1) + "\n")


def load(path: Path) -> tuple[str, list[Table]]:
    saved = json.loads(path.read_text())
    return saved["machine"], [Table.from_json(table) for table in saved["tables"]]
