"""The names, flags, exit codes and settings of release 0.2.0 (commit a6a28dd). All of this passes on that release."""

import json
import re
import signal

import pytest

from tests.compatibility.files import PROJECT
from tests.support.run import wait_until

AGENT = ("myelin", "agent", "--state-dir", "state")


@pytest.fixture
def project(make_project):
    project = make_project(hosts=2)
    project.copy(PROJECT)
    return project


@pytest.fixture
def switched_off(project):
    """A project with nothing in its ansible.cfg, whose runs write a report if Myelin is on."""
    project.write("ansible.cfg", "")
    project.env |= {"MYELIN_REPORT": "report.json", "MYELIN_REQUIRED": "1"}
    return project


def lanes(project):
    jobs = json.loads((project.folder / "report.json").read_text())["jobs"]
    return {lane: count for lane, count in jobs.items() if count}


def test_the_python_names(switched_off):
    assert "the program has ended" in switched_off.run("python", "program.py").expect(0).stdout
    assert lanes(switched_off) == {"persistent": 1}


def test_a_strategy_plugin_on_the_process_module(switched_off):
    how = {"mitogen": True, "env": {"ANSIBLE_STRATEGY": None}}
    run = switched_off.playbook("short.yml", "-e", "chosen=myelin_mitogen", **how).expect(0)
    assert run.results("short")["h1"]["rc"] == 0
    assert sum(lanes(switched_off).values()) == 1


@pytest.mark.parametrize(("model", "lane"), [("forking", "fork"), ("threading", "thread")])
def test_the_launcher_with_settings_from_the_environment(switched_off, model, lane):
    settings = {
        "MYELIN_PROCESS_MODEL": model,
        "MYELIN_TRUSTED_PLUGINS": "recorder",
        "MYELIN_SUMMARY": "on",
        "MYELIN_TRACE": "elsewhere.json",
        "MYELIN_STALL_NOTICE": "never",
    }
    run = switched_off.run("myelin", "playbook", "short.yml", "-e", "line=false", env=settings).expect(2)
    assert run.warnings == []
    assert f"process_model = {model}" in run.stdout
    assert lanes(switched_off) == {lane: 1}
    assert json.loads((switched_off.folder / "elsewhere.json").read_text())[-1]["args"]["lane"] == lane


@pytest.mark.parametrize("command", [[], ["doctor"], ["agent"], ["compare"], ["report"]])
def test_version_and_help(project, command):
    assert re.fullmatch(r"myelin \d+\.\d+\.\d+\n", project.run("myelin", *command, "--version").expect(0).stdout)
    assert project.run("myelin", *command, "--help").expect(0).stdout.startswith("usage: myelin")


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        ("", 2),
        ("dance", 2),
        ("doctor --dance", 2),
        ("compare", 2),
        ("report none.json", 2),
        ("agent", 1),
        ("agent --interval 0 -- site.yml", 1),
    ],
)
def test_exit_codes_for_mistakes(project, arguments, exit_code):
    assert project.run("myelin", *arguments.split()).expect(exit_code).stderr.startswith("myelin")


def test_the_doctor_exits_with_1_if_myelin_cannot_run(project):
    run = project.run("myelin", "doctor", "--json", env={"MYELIN_PROCESS_MODEL": "threads"}).expect(1)
    answer = json.loads(run.stdout)
    assert answer["can_run"] is False
    (finding,) = [check for check in answer["checks"] if check["check"] == "settings"]
    assert finding["status"] == "error"
    assert isinstance(finding["fix"], str)


@pytest.mark.parametrize(
    ("arguments", "exit_code", "outcome"),
    [
        ("--detailed-exitcodes -- short.yml -e line=false", 4, "failed"),
        ("-- missing.yml", 1, "error"),
        ("--timeout 0.1s -- site.yml", 99, "timed_out"),
    ],
)
def test_exit_codes_of_one_pass(project, arguments, exit_code, outcome):
    project.run(*AGENT, "--once", *arguments.split()).expect(exit_code)
    record = json.loads((project.folder / "state/last_run.json").read_text())
    assert record["outcome"] == outcome
    assert isinstance(record["cause"], str)


def test_a_schedule_and_its_signals(project):
    schedule = ("--interval", "3650d", "--splay", "87600h", "--timeout", "1.5m")
    agent = project.start("myelin", "agent", *schedule, "--", "short.yml", env={"XDG_STATE_HOME": project.home})
    agent.wait_for("started as process")
    agent.process.send_signal(signal.SIGUSR1)
    record = project.home / "myelin/last_run.json"
    wait_until(record.exists, "the record of a run")
    agent.process.terminate()
    agent.wait().expect(0)
    assert json.loads(record.read_text())["outcome"] == "changed"
