import json
import os
import subprocess

import pytest

from ansible_myelin._native import VERSION
from tests.cli.folder import BIN
from tests.support.project import REPOSITORY


@pytest.mark.parametrize("command", ["", "compare", "playbook", "agent", "doctor", "report"])
def test_help_and_version(folder, command):
    usage = folder.run("myelin", *command.split(), "--help")
    assert (usage.returncode, usage.stdout[:6]) == (0, "usage:")
    version = folder.run("myelin", *command.split(), "--version")
    first, *rest = version.stdout.splitlines()
    assert (version.returncode, first) == (0, f"myelin {VERSION}")
    assert ("[core " in "".join(rest)) == (command == "playbook")


@pytest.mark.parametrize(("arguments", "text"), [([], "no command"), (["docter"], "'docter' is not a command")])
def test_missing_or_unknown_command(folder, arguments, text):
    result = folder.run("myelin", *arguments)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert text in line and "playbook, agent, doctor" in line


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["agent", "--version"],
        ["report", REPOSITORY / "tests/compatibility/0.1.0/report.json"],
        ["doctor", "site.yml"],
        ["playbook", "--version"],
        pytest.param(["compare", "site.yml"], marks=pytest.mark.long),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_closed_pipe_ends_a_command_quietly(folder, arguments):
    folder.playbook("debug: {}")
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as closed:
        how = {"cwd": folder.path, "env": folder.env, "stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        result = subprocess.run([BIN / "myelin", *arguments], stdout=closed, text=True, **how)
    assert (result.returncode, "Broken" in result.stderr) == (141, False)


def test_playbook_is_ansible_playbook_with_myelin_on(folder):
    folder.playbook("debug: {var: word}", "fail: {}")
    (folder.path / "site.yml").rename(folder.path / "--version")
    arguments = ("-e", "word='two words'", "--", "--version")
    stock = folder.run("ansible-playbook", *arguments)
    result = folder.run("myelin", "playbook", *arguments, env={"MYELIN_REPORT": "report.json"})
    assert "two words" in stock.stdout
    assert (result.returncode, result.stdout) == (stock.returncode, stock.stdout)
    assert json.loads((folder.path / "report.json").read_text())["jobs"]["persistent"] == 2
