"""A scratch folder in which to run the real commands."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

BIN = Path(sys.executable).parent


class Folder:
    def __init__(self, path):
        self.path = path
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("ANSIBLE_", "MYELIN_", "MITOGEN_", "XDG_STATE_", "PYTHONUNBUFFERED"))
        }
        self.env = inherited | {"HOME": str(path), "ANSIBLE_HOME": str(path / "home"), "LC_ALL": "C.UTF-8"}
        self.env["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        self.env["ANSIBLE_REMOTE_TMP"] = str(path / "remote")
        self.write("ansible.cfg", "[defaults]\ninventory = hosts\n")
        self.write("hosts", f"h1\n[all:vars]\nansible_connection=local\nansible_python_interpreter={sys.executable}\n")

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def playbook(self, *tasks):
        """Each task is the inside of a YAML flow mapping."""
        self.write(
            "site.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n" + "".join(f"  - {{{t}}}\n" for t in tasks)
        )

    def run(self, program, *arguments, env=None, **options):
        return subprocess.run(
            [BIN / program, *arguments],
            cwd=self.path,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            **options,
        )

    def python(self, source):
        return self.run(sys.executable, self.write("script.py", source))
