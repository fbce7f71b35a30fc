from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.reliability.tools")

PLAYBOOKS = Path(__file__).parent / "playbooks"


@pytest.fixture
def make_project(make_project):
    """A project that holds this folder's playbooks and plugins."""

    def make(**options):
        project = make_project(**options)
        project.copy(PLAYBOOKS)
        return project

    return make
