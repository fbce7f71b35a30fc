"""Real SSH and sudo, with and without Mitogen. With Mitogen, the oracle is Mitogen without Myelin."""

import json
import random
import socket
import subprocess

import pytest

from tests.differential.harness import compare

both_ways = pytest.mark.parametrize("mitogen", [False, True], ids=["ssh", "mitogen"])
SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@both_ways
@pytest.mark.long
def test_transfers_delegation_resets_and_an_unreachable_host(scenario, sshd, closed_port, leftovers, mitogen):
    leftovers.allow("async_wrapper")
    project = scenario("remote", sshd=sshd)
    # Larger than what Mitogen sends inline.
    content = random.Random(0).randbytes(600_000)
    (project.folder / "large.bin").write_bytes(content)
    project.write("host_vars/h3.json", json.dumps({"closed_port": closed_port}))
    # Mitogen keeps async jobs in the session's home, whatever the controller asks for.
    env = {"MITOGEN_CPU_COUNT": 2, "ANSIBLE_ASYNC_DIR": sshd.folder / "home" / ".ansible_async"}
    stock = compare(project, "site.yml", mitogen=mitogen, env=env).stock
    assert stock.results("A closed port")["h3"]["unreachable"]
    assert (project.scratch / "back").read_bytes() == content


@both_ways
def test_become_through_sudo(scenario, sshd, mitogen):
    if subprocess.run(f"sudo -n -u nobody {SYSTEM_PYTHON} -V", shell=True, capture_output=True).returncode:
        pytest.skip(f"needs sudo without a password, and {SYSTEM_PYTHON}")
    project = scenario("remote", sshd=sshd)
    # The user "nobody" can read neither this Python nor the project's folders.
    reachable = {"ansible_python_interpreter": SYSTEM_PYTHON, "ansible_remote_tmp": str(project.temp)}
    stock = compare(project, "become.yml", "-e", json.dumps(reachable), mitogen=mitogen).stock
    users = {host: result["stdout"] for host, result in stock.results("who").items()}
    assert users == {"h1": "nobody", "h2": sshd.user, "h3": "nobody"}


@pytest.mark.long
def test_mitogen_connection_delegation(scenario, sshd):
    stock = compare(scenario("remote", sshd=sshd), "hop.yml", mitogen=True).stock
    assert stock.total("ok") == 4


@pytest.mark.long
def test_a_strategy_that_imports_myelins_process_module(scenario):
    pytest.importorskip("ansible_mitogen")
    project = scenario("remote")
    project.write(
        "strategy_plugins/own.py",
        """
        import os

        import ansible.plugins.strategy.linear
        import ansible_mitogen.strategy

        if "MYELIN_REQUIRED" in os.environ:
            import ansible_myelin
            from ansible_myelin import process

            ansible_myelin.install()
        else:
            from ansible_mitogen import process


        class StrategyModule(ansible_mitogen.strategy.StrategyMixin, ansible.plugins.strategy.linear.StrategyModule):
            def _get_worker_model(self):
                return process.get_classic_worker_model()
        """,
    )
    project.write("own.yml", "[{hosts: all, gather_facts: false, strategy: own, tasks: [{ping: {}}, {ping: {}}]}]")
    assert compare(project, "own.yml", env={"ANSIBLE_CALLBACKS_ENABLED": None}).stock.total("ok") == 6
