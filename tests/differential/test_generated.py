"""Generated playbooks. DIFFERENTIAL_SEEDS chooses the seeds, as in "17" or "4,100-199"."""

import os
import re
import shutil

import pytest

from tests.differential.generator import DEFAULT_SEEDS, Generator
from tests.differential.harness import compare
from tests.differential.lanes import lane_problems
from tests.support.selection import chosen_seeds


def seeds():
    quick, rest = DEFAULT_SEEDS[:3], DEFAULT_SEEDS[3:]
    return chosen_seeds() or [*quick, *(pytest.param(seed, marks=pytest.mark.long) for seed in rest)]


@pytest.mark.parametrize("seed", seeds())
def test_a_generated_playbook(make_project, seed):
    case = Generator(seed)
    project = make_project(hosts=case.hosts, forks=case.forks)
    for name, text in case.files.items():
        project.write(name, text)
    cache = {"ANSIBLE_CACHE_PLUGIN": case.cache, "ANSIBLE_CACHE_PLUGIN_CONNECTION": project.scratch / "facts"}
    # Hosts may fail as planned. Any other exit code means that the playbook itself is at fault.
    how = {"mitogen": case.mitogen, "env": case.env | cache, "exit_codes": (0, 2)}
    compare(
        project, "site.yml", *case.arguments, **how, lanes=lambda run, model: lane_problems(run, model, case.allows)
    )


@pytest.mark.long
@pytest.mark.parametrize("seed", chosen_seeds() or DEFAULT_SEEDS)
def test_a_generated_playbook_by_mitogens_transport(make_project, sshd, seed):
    pytest.importorskip("mitogen")
    case = Generator(seed)
    project = make_project(hosts=case.hosts, forks=case.forks, sshd=sshd)
    for name, text in case.files.items():
        project.write(name, re.sub(r"\bmitogen_(?=linear|free|host_pinned)", "", text))
    env = {"ANSIBLE_CACHE_PLUGIN": case.cache, "ANSIBLE_CACHE_PLUGIN_CONNECTION": project.scratch / "facts"}
    # A socket for each host's alias. The loser of a race for a shared one says so in `raw`'s stderr.
    env |= {"MYELIN_TRANSPORT": "mitogen", "ANSIBLE_SSH_CONTROL_PATH": "%(directory)s/%%k"}
    # Only root needs no password to become itself.
    if os.geteuid() == 0 and (method := (None, "sudo", "su")[seed % 3]) and shutil.which(method):
        env |= {"ANSIBLE_BECOME": True, "ANSIBLE_BECOME_METHOD": method, "ANSIBLE_BECOME_ALLOW_SAME_USER": True}

    def problems(run, model):
        # Only these two kinds of the generator's tasks use `raw`.
        due = {job.task: "command" if re.search(r"(write|raw)_\d", job.task) else "mitogen" for job in run.jobs}
        wrong = [job for job in run.jobs if job.transport not in (None, due[job.task])]
        return lane_problems(run, model, case.allows) + [f"--- {job.task!r} went by {job.transport}" for job in wrong]

    # Over ssh, only the system's Python is kept warm.
    arguments = *case.arguments, "-e", "ansible_python_interpreter=/usr/bin/python3"
    compare(project, "site.yml", *arguments, env=case.env | env, exit_codes=(0, 2), lanes=problems)
