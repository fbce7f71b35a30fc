import os
import subprocess
from pathlib import Path

import pytest

from tests.transport.machine import SYSTEM_PYTHON, Machine

pytest.importorskip("mitogen")


@pytest.fixture
def scenario(make_project):
    """Call for a project with the files of playbooks/, and the setting on."""

    def make(hosts=1, **options):
        project = make_project(hosts=hosts, **options)
        project.copy(Path(__file__).parent / "playbooks")
        project.env["MYELIN_TRANSPORT"] = "mitogen"
        return project

    return make


@pytest.fixture
def machine(tmp_path):
    can_mount = os.geteuid() == 0 and not subprocess.run(["unshare", "--mount", "--uts", "true"]).returncode
    if not can_mount or not all(map(os.path.exists, (SYSTEM_PYTHON, "/usr/bin/sudo"))):
        pytest.skip(f"needs root, a mount namespace, sudo and {SYSTEM_PYTHON}")
    return Machine(tmp_path / "machine")
