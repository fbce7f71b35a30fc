"""No suite can pass by running nothing, or with a finding of the audit."""

import os
import subprocess
import sys

import pytest

from tests.differential.harness import compare_with
from tests.support import selection
from tests.support.project import REPOSITORY


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("DIFFERENTIAL_MODELS", value) for value in ("", ",", "poool", "pool,thread", "pool threading")),
        *(("DIFFERENTIAL_SEEDS", value) for value in ("", "9-3", "1,9-3", "one", "1-2-3", "4,")),
        ("DIFFERENTIAL_MODEL", "pool"),
    ],
)
def test_a_wrong_choice_is_refused(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(pytest.UsageError, match=name):
        selection.check_environment()


def test_right_choices_are_read(monkeypatch):
    monkeypatch.setenv("DIFFERENTIAL_MODELS", "threading, stock")
    monkeypatch.setenv("DIFFERENTIAL_SEEDS", "0,7-9")
    assert (selection.chosen_models(), selection.chosen_seeds()) == (["threading", "stock"], [0, 7, 8, 9])


def test_a_comparison_to_which_no_chosen_model_applies_is_skipped(monkeypatch):
    monkeypatch.setenv("DIFFERENTIAL_MODELS", "pool")
    with pytest.raises(pytest.skip.Exception, match="leaves out threading"):
        compare_with(None, None, models=["threading"])
    with pytest.raises(AssertionError, match="not process models"):
        compare_with(None, None, models=["threads"])


FINDING = """make_project().run("/bin/sh", "-c", 'echo "${_MYELIN_AUDIT##*/} leak" >$_MYELIN_AUDIT_LOG').expect(0)"""


@pytest.mark.parametrize(
    ("body", "env", "exit_code", "text"),
    [
        ("make_project()", {"_MYELIN_AUDIT": "1"}, 0, "1 passed"),
        (FINDING, {"_MYELIN_AUDIT": "1"}, 1, "run1: tests leak"),
        ("pytest.skip()", {}, 5, "Every test was skipped"),
        ("pass", {"DIFFERENTIAL_MODELS": "poool"}, 4, "DIFFERENTIAL_MODELS is 'poool'"),
    ],
    ids=["clean", "finding", "skipped", "misspelt"],
)
def test_the_exit_code_of_a_suite(tmp_path, body, env, exit_code, text):
    (tmp_path / "test_one.py").write_text(f"import pytest\ndef test_one(make_project):\n    {body}\n")
    env = {"PATH": os.defpath, "PYTHONPATH": str(REPOSITORY), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **env}
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", f"--basetemp={tmp_path / 'temp'}"]
    ended = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert text in ended.stdout + ended.stderr
    assert ended.returncode == exit_code


@pytest.mark.parametrize(("target", "variable"), [("test-matrix", "MATRIX"), ("bench", "BENCH")])
def test_make_refuses_an_empty_list(target, variable):
    command = ["make", "--dry-run", target, f"{variable}="]
    ended = subprocess.run(command, cwd=REPOSITORY, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert ended.returncode and f"{variable} is empty" in ended.stderr
