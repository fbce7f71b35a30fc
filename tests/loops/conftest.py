from pathlib import Path

import pytest


@pytest.fixture
def make_loops(make_project):
    def make(hosts=1, **options):
        project = make_project(hosts=hosts, **options)
        project.copy(Path(__file__).parent / "playbooks")
        return project

    return make
