import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support", "tests.reliability.tools")

from tests.support import selection, suites  # noqa: E402
from tests.support.leftovers import MARKER, Leftovers  # noqa: E402
from tests.support.project import Project  # noqa: E402


def pytest_addoption(parser):
    suites.add_option(parser)


def pytest_collection_modifyitems(config, items):
    suites.select(config, items)


def pytest_configure(config):
    # A shell's background job inherits Ctrl-C ignored, and would pass that on to every run that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    selection.check_environment()
    # Users have neither, and the first hides output that is never flushed.
    for name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    # One of xdist's workers sees only its share of the tests.
    if not hasattr(config, "workerinput") and not config.option.collectonly:
        config.pluginmanager.register(selection.SomethingMustPass())


@pytest.fixture(autouse=True)
def leftovers():
    """Give each test a TMPDIR of its own, and fail the test if it leaves anything behind."""
    # Not under tmp_path, which is too long for the path of a socket.
    temp = Path(tempfile.mkdtemp(prefix="t", dir="/tmp"))
    temp.chmod(0o1777)
    tempfile.gettempdir()  # Python remembers its first answer, which must outlast this test.
    watch = Leftovers(temp)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(temp))
        patch.setenv(MARKER, str(temp))
        yield watch
    problems = watch.sweep()
    shutil.rmtree(temp, ignore_errors=True)
    if problems:
        pytest.fail("left behind:\n  " + "\n  ".join(problems), pytrace=False)


@pytest.fixture
def make_project(tmp_path, leftovers):
    """Call with `hosts`, `forks` and `sshd` for a scratch project. Any finding of the audit fails the test."""
    leftovers.adopt_orphans()
    folders = (tmp_path / f"p{number}" for number in itertools.count(1))
    projects = []

    def make(**options):
        projects.append(Project(next(folders), leftovers.temp, **options))
        return projects[-1]

    yield make
    if findings := [finding for project in projects for finding in project.audit_findings()]:
        pytest.fail("the audit found:\n  " + "\n  ".join(findings), pytrace=False)


@pytest.fixture
def project(make_project):
    """Six local hosts and two forks."""
    return make_project()


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    from tests.support.sshd import Sshd

    with Sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server
