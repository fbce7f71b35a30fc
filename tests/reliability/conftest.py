from pathlib import Path

import pytest

PLAYBOOKS = Path(__file__).parent / "playbooks"


@pytest.fixture
def make_project(make_project):
    """A project that holds this folder's playbooks and plugins."""
    runs = []

    def make(**options):
        project = make_project(**options)
        project.copy(PLAYBOOKS)
        start = project.start
        project.start = lambda *args, **how: runs.append(start(*args, **how)) or runs[-1]
        return project

    yield make
    # Only a test that has failed leaves a controller, which would otherwise fail the next test too.
    for running in runs:
        running.process.kill()
        running.process.wait()
