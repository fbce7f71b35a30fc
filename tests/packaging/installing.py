"""A new virtualenv, and the two installers."""

import hashlib
import os
import subprocess
import sys
from importlib.metadata import version

CORE = f"ansible-core=={version('ansible-core')}"
SITE = "- {hosts: all, gather_facts: false, tasks: [{name: reach, ping: {}}]}"


def call(*command, cwd=None, env=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | (env or {})
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


class Virtualenv:
    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        self.bin = folder / "bin"
        self.python = self.bin / "python"
        call(python, "-m", "venv", "--without-pip", folder)

    def pip(self, action, *args):
        agreement = ["--yes"] if action == "uninstall" else []
        call(sys.executable, "-m", "pip", "--python", self.python, action, *agreement, *args, cwd=self.folder)

    def uv(self, action, *args):
        call(sys.executable, "-m", "uv", "pip", action, "--python", self.python, *args, cwd=self.folder)

    def contents(self):
        """A digest of every file but bytecode."""
        files = (path for path in self.folder.rglob("*") if path.suffix != ".pyc" and path.is_file())
        return {str(path.relative_to(self.folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
