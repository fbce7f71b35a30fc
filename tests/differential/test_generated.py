"""Generated playbooks. DIFFERENTIAL_SEEDS chooses the seeds, as in "17" or "4,100-199"."""

import os

import pytest

from tests.differential.generator import Generator
from tests.differential.harness import compare


def seeds():
    chosen = os.environ.get("DIFFERENTIAL_SEEDS")
    if not chosen:
        return [*range(3), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 203))]
    spans = (part.split("-") for part in chosen.split(","))
    return [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]


@pytest.mark.parametrize("seed", seeds())
def test_a_generated_playbook(make_project, seed):
    case = Generator(seed)
    project = make_project(hosts=case.hosts, forks=case.forks)
    for name, text in case.files.items():
        project.write(name, text)
    cache = {"ANSIBLE_CACHE_PLUGIN": case.cache, "ANSIBLE_CACHE_PLUGIN_CONNECTION": project.scratch / "facts"}
    # Hosts may fail as planned. Any other exit code means that the playbook itself is at fault.
    compare(project, "site.yml", *case.arguments, mitogen=case.mitogen, env=case.env | cache, exit_codes=(0, 2))


def test_a_seed_always_gives_the_same_playbook():
    assert Generator(1).files == Generator(1).files != Generator(2).files
