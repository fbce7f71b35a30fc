import os
import subprocess
from pathlib import Path

import pytest

from tests.support.relay import Relay
from tests.support.sshd import Sshd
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


@pytest.fixture(scope="package")
def sshd(tmp_path_factory):
    """Its hosts use the system's Python, since no other is kept warm."""
    if not os.path.exists(SYSTEM_PYTHON):
        pytest.skip(f"needs {SYSTEM_PYTHON}")
    with Sshd(tmp_path_factory.mktemp("sshd"), SYSTEM_PYTHON) as server:
        yield server


@pytest.fixture
def relay(sshd, tmp_path):
    with Relay(sshd.port, tmp_path, delay=0.005) as running:
        yield running


@pytest.fixture
def machine(tmp_path):
    can_mount = os.geteuid() == 0 and not subprocess.run(["unshare", "--mount", "--uts", "true"]).returncode
    if not can_mount or not all(map(os.path.exists, (SYSTEM_PYTHON, "/usr/bin/sudo"))):
        pytest.skip(f"needs root, a mount namespace, sudo and {SYSTEM_PYTHON}")
    return Machine(tmp_path / "machine")
