import json
import signal
import time

import pytest

from tests.cli.agent.running import LONG_TASK, last_run, once, wait_until_ended

CHANGE = "debug: {}, changed_when: true"


@pytest.mark.parametrize(
    ("tasks", "outcome", "plain", "detailed"),
    [
        (["debug: {}", "fail: {}, ignore_errors: true"], "unchanged", 0, 0),
        ([CHANGE], "changed", 0, 2),
        (["fail: {}"], "failed", 2, 4),
        ([CHANGE, "fail: {}"], "failed", 2, 6),
        (["no_such_module: {}"], "error", 4, 1),
    ],
)
def test_detailed_exit_codes(folder, tasks, outcome, plain, detailed):
    folder.playbook(*tasks)
    result = once(folder, "--detailed-exitcodes")
    assert result.returncode == detailed, result.stderr
    assert (last_run(folder)["outcome"], last_run(folder)["exit_code"]) == (outcome, plain)


def test_output_and_code_are_the_playbooks_and_the_run_is_recorded(folder):
    folder.playbook(CHANGE, "debug: {}, when: false", "fail: {}")
    stock = folder.run("ansible-playbook", "site.yml")
    before = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    result = once(folder, env={"MYELIN_REPORT": "report.json"})

    assert (result.returncode, result.stdout) == (2, stock.stdout)
    assert json.loads((folder.path / "report.json").read_text())["jobs"]["persistent"] > 0
    record = last_run(folder)
    assert record.pop("started") >= before
    assert record.pop("duration_seconds") > 0
    counts = {"ok": 1, "changed": 1, "unreachable": 0, "failed": 1, "skipped": 1, "rescued": 0, "ignored": 0}
    assert record == {
        "format_version": 1,
        "outcome": "failed",
        "cause": "1 of 1 hosts failed; ansible-playbook exited with status 2",
        "exit_code": 2,
        "recap": {"h1": counts},
    }
    assert sorted(path.name for path in (folder.path / "state").iterdir()) == ["last_run.json", "lock"]


def test_broken_configuration_is_a_run_that_could_not_start(folder):
    folder.playbook("debug: {}")
    folder.write("ansible.cfg", "no section")
    assert once(folder, "--detailed-exitcodes").returncode == 1
    assert last_run(folder)["outcome"] in ("error", "crashed")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_signal_stops_the_run_which_has_no_extra_fork(folder, start_agent, number):
    folder.playbook(LONG_TASK)
    agent = start_agent("--once")
    task = agent.wait_for_long_task()
    # The agent's child is the worker, whose own child is already a command of the task.
    assert [each for each in agent.child().children() if each.cmdline() == agent.child().cmdline()] == []
    agent.process.send_signal(number)
    assert agent.process.wait(30) == 99
    assert last_run(folder)["outcome"] == "stopped"
    wait_until_ended(task)


def test_timeout(folder):
    folder.playbook(LONG_TASK)
    assert once(folder, "--timeout", "2", "--detailed-exitcodes").returncode == 1
    assert last_run(folder)["outcome"] == "timed_out"


def test_disable_and_enable(folder):
    folder.playbook("debug: {}")
    agent = ("myelin", "agent", "--state-dir", "state")
    assert folder.run(*agent, "--disable", "disk swap ☃").returncode == 0
    refused = once(folder)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "disk swap ☃" in refused.stderr
    assert folder.run(*agent, "--enable").returncode == 0
    assert once(folder).returncode == 0
