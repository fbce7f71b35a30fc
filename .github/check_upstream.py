"""Fail, and say why, unless all of Myelin is on with the ansible-core and Mitogen beside this Python."""

import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def problem(strategy: str, report_file: Path) -> str | None:
    mitogen = Path(importlib.util.find_spec("ansible_mitogen").origin).parent
    settings = {
        "ANSIBLE_CALLBACKS_ENABLED": "myelin.core.accelerate",
        "ANSIBLE_STRATEGY": strategy,
        "ANSIBLE_STRATEGY_PLUGINS": str(mitogen / "plugins/strategy"),
        "MYELIN_REQUIRED": "true",
        "MYELIN_REPORT": str(report_file),
    }
    command = [Path(sys.executable).with_name("ansible"), "localhost", "-m", "ping"]
    run = subprocess.run(command, env=os.environ | settings, input="", capture_output=True, text=True, timeout=120)
    if run.returncode:
        return " ".join((run.stderr + run.stdout).split())
    report = json.loads(report_file.read_text())
    if not report["jobs"]["persistent"]:
        return f"the job did not run in a kept worker: {report['fallbacks']}"
    if off := report.get("optimisations_off"):
        return f"optimisations are off: {off}. `myelin doctor --patches` names what has changed."
    return None


def main() -> int:
    releases = " and ".join(f"{name} {importlib.metadata.version(name)}" for name in ("ansible-core", "mitogen"))
    with tempfile.TemporaryDirectory() as folder:
        for strategy in ("linear", "mitogen_linear"):
            if found := problem(strategy, Path(folder, f"{strategy}.json")):
                print(f"::error::With {releases}, under {strategy}: {found}")
                return 1
    print(f"Myelin is on with {releases}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
