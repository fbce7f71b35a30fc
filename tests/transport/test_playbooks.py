"""The differential suite's playbooks over a real sshd, with `transport = mitogen`."""

import json
import os
import random
import socket
from pathlib import Path

import pytest

from tests.differential.harness import compare
from tests.differential.lanes import count_problems

pytestmark = pytest.mark.long
PLAYBOOKS = Path(__file__).parents[1] / "differential" / "playbooks"


def by_mitogen_but_for(fallbacks):
    """`fallbacks` has the key of each task that falls back. A job that reaches no host has no transport."""

    def problems(run, model):
        wrong = [job for job in run.jobs if job.transport not in (None, fallbacks.get(job.task, "mitogen"))]
        found = [f"--- {job.task!r} on {job.host} went by {job.transport}" for job in wrong]
        return (
            count_problems(run, model)
            + found
            + ["--- no job went by Mitogen"] * (not run.report["transports"]["mitogen"])
        )

    return problems


@pytest.mark.parametrize("method", [None, "sudo", "su"])
@pytest.mark.parametrize(
    ("name", "arguments", "fallbacks"),
    [
        ("modules", ["site.yml", "--diff"], {}),
        ("modules", ["check.yml", "--check", "--diff"], {"raw": "command"}),
        ("remote", ["site.yml"], {"raw": "command", "A closed port": "command", "fetch": "file", "Polled": "async"}),
    ],
    ids=["modules", "check", "remote"],
)
def test_a_playbook(make_project, sshd, leftovers, name, arguments, fallbacks, method):
    if method and os.geteuid():
        pytest.skip("only root needs no password to become itself")
    leftovers.allow("async_wrapper")
    project = make_project(hosts=3, sshd=sshd)
    project.copy(PLAYBOOKS / name)
    (project.folder / "large.bin").write_bytes(random.Random(0).randbytes(600_000))
    env = {"MYELIN_TRANSPORT": "mitogen", "MITOGEN_CPU_COUNT": 2}
    if method:
        env |= {"ANSIBLE_BECOME": True, "ANSIBLE_BECOME_METHOD": method, "ANSIBLE_BECOME_ALLOW_SAME_USER": True}
        # With become, Ansible fetches by a module.
        fallbacks = fallbacks | {"fetch": "mitogen"}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.write("host_vars/h3.json", json.dumps({"closed_port": closed.getsockname()[1]}))
        model = {None: "forking", "sudo": "pool", "su": "threading"}[method]
        compare(project, *arguments, env=env, models=(model,), lanes=by_mitogen_but_for(fallbacks))
