import json
import re
import shlex
import sys
from pathlib import Path

from ansible_myelin._cli.agent.options import parse
from tests.cli.agent.running import last_run, once

PAGE = Path(__file__).parents[3] / "docs/agent.md"


def example(language):
    (block,) = re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.M | re.S)
    return block


def test_service_example(folder):
    folder.playbook("debug: {msg: hello}")
    folder.write("broken.yml", "- {hosts: all, gather_facts: false, tasks: [fail: {}]}")
    service = folder.write("service.py", example("python"))
    requests = folder.write("requests", "site.yml\nbroken.yml\nsite.yml\n")
    result = folder.run(
        "/bin/sh", "-c", f"{shlex.quote(sys.executable)} {service} < {requests}", env={"MYELIN_REPORT": "report.json"}
    )
    answers = [line for line in result.stdout.splitlines() if ": exit code" in line]
    assert answers == ["site.yml: exit code 0", "broken.yml: exit code 2", "site.yml: exit code 0"], result.stderr
    assert json.loads((folder.path / "report.json").read_text())["jobs"]["persistent"] == 1


def test_systemd_unit_has_a_valid_command():
    (command,) = re.findall(r"^ExecStart=\S+ agent (.*)", example("ini"), re.M)
    assert parse(shlex.split(command)).playbook_args == ["site.yml"]


def test_state_file_example_has_the_real_fields(folder):
    folder.playbook("debug: {}")
    once(folder)
    shown, real = json.loads(example("json")), last_run(folder)
    assert list(shown) == list(real)
    assert shown["recap"]["web1"].keys() == real["recap"]["h1"].keys()
