import os

import pytest

from ansible_myelin._cli.agent.options import parse
from tests.cli.agent.running import once


def assert_one_line(result, text):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert text in line


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("30m", 1800), ("1H", 3600), ("0.5s", 0.5), ("2d", 172800)])
def test_times(text, seconds):
    assert parse(["--interval", text, "--", "site.yml"]).interval == seconds


def test_playbook_arguments_are_untouched():
    assert parse(["--", "--timeout", "3", "--", "--help"]).playbook_args == ["--timeout", "3", "--", "--help"]


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("--interval soon -- site.yml", "'soon' is not a time"),
        ("--interval 0 -- site.yml", "more than 0"),
        ("--splay=-1 -- site.yml", "'-1' is not a time"),
        ("--timeout 99999999999h -- site.yml", "too long"),
        ("--state-dir= -- site.yml", "name is empty"),
        ("--once", "no playbook"),
        ("site.yml", "go after --"),
        ("--detailed-exitcodes -- site.yml", "needs --once"),
        ("--disable=", "needs a reason"),
        ("--enable -- site.yml", "run no playbook"),
        ("--enable --disable why", "not allowed with"),
    ],
)
def test_bad_options(folder, arguments, text):
    assert_one_line(folder.run("myelin", "agent", *arguments.split()), text)


def test_state_folder_is_a_file(folder):
    folder.write("state", "")
    assert_one_line(once(folder), "state: it is not a folder")


def test_state_folder_cannot_be_made(folder):
    assert_one_line(once(folder, "--state-dir", "hosts/state"), "hosts/state: Not a directory")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_state_folder_is_read_only(folder):
    (folder.path / "state").mkdir(mode=0o500)
    assert_one_line(once(folder), "state: Permission denied")


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("last_run.json", '{"format_ver', "last_run.json is damaged: it is not JSON"),
        ("last_run.json", "[]", "no format_version"),
        ("last_run.json", '{"format_version": 2}', "has format 2"),
        ("disabled.json", '{"format_version": 1}', "disabled.json is damaged: it has no reason"),
    ],
)
def test_damaged_state_file(folder, name, content, text):
    folder.write(f"state/{name}", content)
    assert_one_line(folder.run("myelin", "agent", "--state-dir", "state", "--", "site.yml"), text)
