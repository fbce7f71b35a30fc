import json
import re

import pytest

from ansible_myelin._settings import DECLARED, Settings
from tests.support.project import REPOSITORY

NAMES = DECLARED.keys()
SWITCH = "myelin.core.accelerate"
PAGE = REPOSITORY / "docs/settings.md"


def test_ansible_doc_declares_what_myelin_reads(project, read):
    shown = project.run("ansible-doc", "--json", "-t", "callback", SWITCH).expect(0)
    options = json.loads(shown.stdout)[SWITCH]["doc"]["options"]
    assert options.keys() == NAMES
    for name, option in options.items():
        assert option["env"] == [{"name": f"MYELIN_{name.upper()}"}]
        assert option["ini"] == [{"section": "myelin", "key": name}]
        assert re.sub(r"\b[CV]\((.*?)\)", r"`\1`", option["description"]) == DECLARED[name].description
    defaults = "".join(f"{name} = {option.get('default', '')}\n" for name, option in options.items())
    assert read(f"[myelin]\n{defaults}") == Settings()
    assert all("default" in options[name] for name in NAMES if DECLARED[name].default)


def test_ansible_config_shows_the_settings_and_leaves_the_last_trace_alone(project):
    trace = project.write("trace.json", "of the last run")
    project.write("ansible.cfg", f"[defaults]\ncallbacks_enabled = {SWITCH}\n[myelin]\ntrace = trace.json\n")
    shown = project.run("ansible-config", "dump", "-t", "callback", SWITCH).expect(0)
    assert set(re.findall(r"^(\w+)\(", shown.stdout, re.M)) == NAMES
    assert f"trace({project.folder}/ansible.cfg) = trace.json" in shown.stdout
    assert trace.read_text() == "of the last run"


@pytest.mark.parametrize(
    "command", [["ansible-playbook", "site.yml"], ["ansible", "all", "-m", "debug"], ["myelin", "playbook", "site.yml"]]
)
def test_a_bad_value_stops_the_run(project, command):
    run = project.run(*command, model="threads", env={"MYELIN_REQUIRED": None})
    assert run.exit_code != 0
    assert "Use one of: pool, forking, threading. Did you mean threading?" in " ".join(run.stderr.split())
    assert "Traceback" not in run.output
    assert "h1" not in run.stdout


def test_the_manuals_example_with_crlf_and_a_misspelt_key(project):
    example, *_ = re.findall(r"^```ini\n(.*?)^```", PAGE.read_text(), re.M | re.S)
    (project.folder / "ansible.cfg").write_text(example + "sumary = no\n", newline="\r\n")
    run = project.playbook("site.yml", env={"HOME": project.home}).expect(0)
    assert len(run.warnings) == 1
    assert "Did you mean summary?" in " ".join(run.stderr.split())
    assert "Jobs by lane: 1 persistent" in run.stdout
    assert json.loads((project.folder / "myelin-report.json").read_text())["jobs"]["persistent"] == 1
    assert json.loads((project.home / "myelin-trace.json").read_text())[-1]["name"] == "first"


def test_native_log_records_show_at_high_verbosity(project):
    project.write("verbose.yml", "- {hosts: h1, gather_facts: false, tasks: [debug: {}]}")
    run = project.playbook("verbose.yml", "-vvv", model="pool")
    assert f"started process {run.jobs[0].pid}" in run.stdout
