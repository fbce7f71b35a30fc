"""What the environment chooses to run. A choice that would run nothing is an error.

DIFFERENTIAL_MODELS narrows the models, as in "pool,threading". "stock" compares stock Ansible with itself, which
tells an unstable playbook from a fault in Myelin. DIFFERENTIAL_SEEDS chooses the seeds, as in "17" or "4,100-199".
"""

import os
import re

import pytest

from tests.support.project import MODELS

VARIABLES = ("DIFFERENTIAL_MODELS", "DIFFERENTIAL_SEEDS")


def chosen_models():
    text = os.environ.get("DIFFERENTIAL_MODELS", ",".join(MODELS))
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= {*MODELS, "stock"}:
        raise pytest.UsageError(
            f"DIFFERENTIAL_MODELS is {text!r}. Unset it, or give some of {', '.join(MODELS)} and stock, with commas."
        )
    return list(dict.fromkeys(names))


def chosen_seeds():
    """None if there is no choice."""
    text = os.environ.get("DIFFERENTIAL_SEEDS")
    if text is None:
        return None
    seeds = []
    for part in text.split(","):
        ends = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", part.strip())
        if not (span := ends and range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise pytest.UsageError(
                f"DIFFERENTIAL_SEEDS is {text!r}. Unset it, or give seeds and rising ranges, as in 4,100-199."
            )
        seeds += span
    return seeds


def check_environment():
    if unknown := [name for name in os.environ if name.startswith("DIFFERENTIAL_") and name not in VARIABLES]:
        raise pytest.UsageError(f"No test reads {', '.join(unknown)}. Use {' or '.join(VARIABLES)}.")
    chosen_models()
    chosen_seeds()


class SomethingMustPass:
    """A plugin. By itself, pytest is content when every test is skipped."""

    def __init__(self):
        self._passed = False

    def pytest_runtest_logreport(self, report):
        self._passed |= report.when == "call" and report.passed

    def pytest_sessionfinish(self, session, exitstatus):
        if exitstatus == pytest.ExitCode.OK and session.testscollected and not self._passed:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
            print("\nEvery test was skipped, so nothing was shown. Add -rs for the reasons.")
