import json

import pytest

from ansible_myelin._native import VERSION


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


def test_playbook_is_ansible_playbook_with_myelin_on(folder):
    folder.playbook("debug: {var: word}", "fail: {}")
    (folder.path / "site.yml").rename(folder.path / "--version")
    arguments = ("-e", "word='two words'", "--", "--version")
    stock = folder.run("ansible-playbook", *arguments)
    result = folder.run("myelin", "playbook", *arguments, env={"MYELIN_REPORT": "report.json"})
    assert "two words" in stock.stdout
    assert (result.returncode, result.stdout) == (stock.returncode, stock.stdout)
    assert json.loads((folder.path / "report.json").read_text())["jobs"]["persistent"] == 2
