"""Every test is in a suite, so each must be run by a make target that takes the whole of it."""

import re

from tests.support import suites
from tests.support.project import REPOSITORY

COMMANDS = [
    line for line in (REPOSITORY / "Makefile").read_text().splitlines() if re.search("PYTEST\\)|-m pytest", line)
]


def runs(suite):
    return [line for line in COMMANDS if f"--suite {suite}" in line and " -k " not in line and "tests/" not in line]


def test_each_suite_has_a_target():
    assert [suite for suite in suites.SUITES if not runs(suite)] == []


def test_tests_that_skip_one_release_run_on_the_other():
    for suite in (suites.QUICK, suites.LONG):
        assert [release for release in ("NEWEST", "OLDEST") if not any(release in line for line in runs(suite))] == []
