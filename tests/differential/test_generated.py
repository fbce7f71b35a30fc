"""Generated playbooks. DIFFERENTIAL_SEEDS chooses the seeds, as in "17" or "4,100-199"."""

import pytest

from tests.differential.generator import DEFAULT_SEEDS, Generator
from tests.differential.harness import compare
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
    compare(project, "site.yml", *case.arguments, mitogen=case.mitogen, env=case.env | cache, exit_codes=(0, 2))
