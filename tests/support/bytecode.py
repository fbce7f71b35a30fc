"""Compile once what each of many runs would compile again, when it may not write byte code or loses what it writes."""

import compileall
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.project import CALLBACKS

# Some builds of Python come with little of their library compiled.
IMPORTS = "import ansible.cli.playbook, ansible.module_utils.basic, ansible.module_utils.urls, runpy, zipfile"


def compile_ahead():
    package = Path(importlib.util.find_spec("ansible_myelin").origin).parent
    for folder in (CALLBACKS, package, package.with_name("ansible_collections") / "myelin"):
        compileall.compile_dir(folder, quiet=2)
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "LC_ALL": "C.UTF-8", "PATH": os.defpath}
        subprocess.run([sys.executable, "-c", IMPORTS], env=env, input=b"", capture_output=True, timeout=120)
