"""DebOps' system_groups role in check mode, for the benchmarks that need deeply nested variables."""

import importlib.util
import re
import shutil
import subprocess
import sys

from benches.errors import BenchError
from benches.playbook import ROOT, Playbook

# Pinned, because the role is aimed at this machine: read a new release's tasks before changing it.
VERSION = "3.3.2"
FOLDER = ROOT / "build" / f"debops-{VERSION}"
COLLECTIONS = FOLDER / "debops" / "_data" / "ansible" / "collections"
# The role that third_party.yml names, and those that it imports.
ROLES = ("system_groups", "ansible_plugins", "global_handlers")
OVERRIDES_CHECK_MODE = re.compile(r"\bcheck_mode\s*:")


def download():
    if importlib.util.find_spec("pip"):
        install = [sys.executable, "-m", "pip", "install"]
    elif shutil.which("uv"):
        install = ["uv", "pip", "install", "--python", sys.executable]
    else:
        raise BenchError("Downloading DebOps needs pip or uv: install one of them.")
    partial = FOLDER.with_name(f"{FOLDER.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    if subprocess.call(
        [*install, "--quiet", "--no-deps", "--target", partial, f"debops=={VERSION}"], stdout=sys.stderr
    ):
        raise BenchError(f"Could not download debops {VERSION}: see the installer's message above.")
    partial.rename(FOLDER)


def refuse_tasks_that_escape_check_mode():
    for role in ROLES:
        for path in (COLLECTIONS / "ansible_collections" / "debops" / "debops" / "roles" / role).rglob("*.yml"):
            if OVERRIDES_CHECK_MODE.search(path.read_text()):
                raise BenchError(f"{path} sets check_mode, so it could change this machine. Delete {FOLDER}.")


def playbook(hosts, forks) -> Playbook:
    if not FOLDER.exists():
        download()
    refuse_tasks_that_escape_check_mode()
    environment = {"ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
    return Playbook("third_party", hosts, forks, arguments=("--check",), environment=environment)
