"""The ways to start a run, and to talk to one."""

import sys

import pytest

from tests.differential.harness import compare, compare_with


def test_the_launcher(scenario):
    project = scenario("programs")

    def launch(model, **how):
        command = ["myelin", "playbook"] if model else ["ansible-playbook"]
        return project.run(*command, "count.yml", model=model, **how)

    assert compare_with(project, launch).stock.total("ok") == 6


def test_ad_hoc(make_project):
    stock = compare(
        make_project(hosts=3), "all", "-a", "test {{ number }} != 2", program="ansible", exit_codes=[2]
    ).stock
    assert (stock.total("ok"), stock.total("failures")) == (2, 1)


@pytest.mark.long
def test_the_console(make_project):
    project = make_project(hosts=3)
    commands = "set_fact double={{number*2}}\ndebug var=hostvars.h3.double\ncd h2\nforks 1\nraw echo {{double}}\nexit\n"
    stock = compare_with(project, lambda **how: project.run("ansible-console", stdin=commands, **how)).stock
    assert stock.results("raw")["h2"]["stdout"].strip() == "4"


@pytest.mark.long
def test_several_task_queue_managers_in_one_program(scenario):
    stock = compare(scenario("programs"), "managers.py", program=sys.executable).stock
    assert stock.results("count")["h1"]["msg"] == "count 10"


def test_prompts_on_a_terminal(scenario):
    project = scenario("terminal")
    dialogue = [
        ("BECOME password", "unused\r"),
        ("Secret word", "please\r"),
        ("Colour:", "green\r"),
        ("Animal (output is hidden):", "newt\r"),
        ("continue early", "\x03"),
        ("to abort", "c"),
    ]
    sides = compare_with(
        project, lambda **how: project.converse(dialogue, "ansible-playbook", "-K", "prompts.yml", **how)
    )
    assert sides.stock.results("answers")["h3"]["msg"] in ("please green newt", "$REDACTED$ green $REDACTED$")


@pytest.mark.long
def test_the_debugger_changes_a_job_and_runs_it_again(scenario):
    project = scenario("terminal")
    commands = ["p task_vars['wanted']", "task_vars['wanted'] = 1", "task.args['success_msg'] = 'mended'", "redo"]
    dialogue = [("(debug)> ", f"{command}\r") for command in commands]
    # With the last host failing, no other job can see the debugger's changes to the task by chance.
    sides = compare_with(project, lambda **how: project.converse(dialogue, "ansible-playbook", "debugger.yml", **how))
    assert sides.stock.results("Mend me [any lane]")["h3"]["msg"] == "mended"
    for run in sides.myelin.values():
        assert run.lanes("Mend me [any lane]")["fork"] >= 1
