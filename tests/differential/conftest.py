from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def scenario(make_project):
    """Call with a folder's name under playbooks/ for a project with its files. Hosts outnumber forks."""

    def make(name, hosts=3, **options):
        project = make_project(hosts=hosts, **options)
        project.copy(HERE / "playbooks" / name)
        return project

    return make
