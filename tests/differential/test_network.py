"""Persistent connections, whose socket is found by the pid of the worker's parent."""

import importlib.util
import subprocess
import sys

import pytest

from tests.differential.harness import compare
from tests.support.project import REPOSITORY

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]


@pytest.fixture
def netcommon():
    """A folder for PYTHONPATH with the collection and its SSH library, fetched once."""
    folder = REPOSITORY / "build" / f"netcommon-{sys.implementation.cache_tag}"
    if not (folder / "complete").exists():
        # A virtual environment that uv made has no pip.
        if importlib.util.find_spec("pip"):
            install = [sys.executable, "-m", "pip", "install", "--no-compile"]
        else:
            install = ["uv", "pip", "install", "--python", sys.executable]
        # The newest that this Python can have: older ones import names that ansible-core has since removed.
        subprocess.run([*install, "--no-deps", "--target", folder, "ansible", "ansible-pylibssh"], check=True)
        (folder / "complete").touch()
    return folder


def test_a_network_connection_lasts_from_job_to_job(netcommon, scenario, sshd):
    # One host, because hosts with the same address, port and user would share a connection.
    project = scenario("network", hosts=1, sshd=sshd)
    env = {"PYTHONPATH": netcommon, "HOME": project.home, "ANSIBLE_HOST_KEY_CHECKING": False}
    stock = compare(project, "site.yml", env=env).stock
    assert stock.results("Read [any lane]")["h1"]["stdout"].endswith("1")
    assert stock.results("Read again [any lane]")["h1"]["stdout"].endswith("lost")
