"""`transport = mitogen` gives the results of stock Ansible without Mitogen."""

import socket

import pytest

from tests.support.project import MODELS
from tests.transport.comparing import agree, agree_on, write_tasks

long = pytest.mark.long


@pytest.mark.parametrize("models", [MODELS[:1], pytest.param(MODELS[1:], marks=long)], ids=["pool", "others"])
def test_everyday_tasks_over_ssh(scenario, sshd, models):
    for run in agree(scenario(sshd=sshd), "everyday.yml", models=models, env={"MYELIN_SUMMARY": 0}).myelin.values():
        assert run.report["transports"] == {"mitogen": 7, "stock": 2}
        assert run.report["transport_fallbacks"] == {"command": 1}


@long
@pytest.mark.parametrize("strategy", ["free", "host_pinned", "debug"])
def test_everyday_tasks_under_each_strategy(scenario, strategy):
    agree(scenario(hosts=3), "everyday.yml", models=MODELS, env={"ANSIBLE_STRATEGY": strategy})


@long
@pytest.mark.parametrize("pipelining", [True, False])
@pytest.mark.parametrize("over_ssh", [True, False])
def test_odd_modules(scenario, sshd, leftovers, over_ssh, pipelining):
    leftovers.allow("async_wrapper")
    agree(scenario(sshd=sshd if over_ssh else None), "modules.yml", env={"ANSIBLE_PIPELINING": pipelining})


@pytest.mark.parametrize("pipelining", [pytest.param(True, marks=pytest.mark.long_on_oldest), False])
def test_sudo_decides_and_logs_each_module(scenario, machine, pipelining):
    stock = agree_on(machine, scenario(), "sudo.yml", env={"ANSIBLE_PIPELINING": pipelining}).stock
    assert stock.total("ignored") == 3
    assert "/usr/bin" in stock.results("The login shell expands")["h1"]["stdout"]
    assert stock.results("The secret is where stock puts it")["h1"]["stdout"] == str(int(pipelining))


@pytest.mark.parametrize("pipelining", [True, pytest.param(False, marks=long)])
@pytest.mark.long_on_oldest
def test_no_idle_process_is_in_the_way_or_out_of_date(scenario, machine, pipelining):
    machine.options = ("-o", "PermitUserRC=yes")
    stock = agree_on(machine, scenario(), "idle.yml", env={"ANSIBLE_PIPELINING": pipelining}).stock
    shown = [each["stdout"].split() for each in stock.results("Changes")["h1"]["results"]]
    assert [(python.split("/")[3], umask) for python, umask in shown] == [
        ("old", "0022"),
        ("new", "0077"),
        ("new", "0022"),
    ]


@long
def test_accounts_and_environments_that_change(scenario, machine):
    stock = agree_on(machine, scenario(), "accounts.yml").stock
    shown = {"bob in a group [cannot_become]": "bob users", "own environment": "yes", "after the reset": "ann users"}
    assert {task: stock.results(task)["h1"]["stdout"] for task in shown} == shown
    assert stock.total("ignored") == 1


@long
def test_a_refused_password_is_tried_as_often_as_in_stock(scenario, machine):
    refusals = []

    def count():
        refusals.append(machine.read("/var/log/sudo").count("incorrect password"))

    assert agree_on(machine, scenario(), "passwords.yml", afterwards=count).stock.total("ignored") == 3
    assert len(set(refusals)) == 1


def counting_ssh(project, refuses="nothing at all"):
    """An ssh that notes each call, and fails those that have some text in them."""
    calls = project.folder.parent / "calls"
    script = project.write(
        "ssh", f'#!/bin/sh\n[ "$1" = -G ] || echo >> {calls}\ncase "$*" in *"{refuses}"*) exit 1;; esac\nexec ssh "$@"'
    )
    script.chmod(0o755)
    project.env["ANSIBLE_SSH_EXECUTABLE"] = script
    return lambda: len(calls.read_text())


def test_an_unreachable_host_is_tried_once_and_gives_stocks_message(scenario, sshd):
    project = scenario(sshd=sshd)
    calls = counting_ssh(project)
    project.write("site.yml", "[{hosts: all, gather_facts: false, tasks: [{name: 'Ping [not_reached]', ping: {}}]}]")
    # With pipelining, stock's message depends on whether ssh ends before the module has been written to it.
    project.env["ANSIBLE_PIPELINING"] = False
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agree(project, "site.yml", "-e", f"ansible_port={closed.getsockname()[1]}", exit_codes=[4])
    assert calls() == 2


def test_a_host_on_which_mitogen_cannot_start_is_stocks_from_then_on(scenario, sshd):
    project = scenario(sshd=sshd)
    calls = counting_ssh(project, refuses="zlib")
    task = {"name": "Append [cannot_start]", "shell": "echo >> {{ scratch }}/ran"}
    write_tasks(project, *[task] * 3)
    run = project.playbook("site.yml", model="pool").expect(0)
    assert run.report["transport_fallbacks"] == {"cannot_start": 3}
    assert (project.scratch / "ran").read_text() == "\n" * 3
    assert not run.warnings
    # Stock's first contact and Mitogen's attempt come once.
    assert calls() == 2 + 3


@pytest.mark.parametrize("model", [MODELS[0], *(pytest.param(model, marks=long) for model in MODELS[1:])])
def test_delegated_tasks_run_side_by_side_on_the_delegates_transport(scenario, sshd, model):
    project = scenario(hosts=2, sshd=sshd)
    project.env["MYELIN_TRANSPORT"] = None
    project.write("host_vars/h2.yml", "myelin_transport: mitogen")
    meet = "touch {{ scratch }}/{{ number }}; until [ -e {{ scratch }}/{{ 3 - number }} ]; do sleep 0.05; done"
    tasks = [{"name": "meet", "shell": meet, "delegate_to": "h2"}, {"name": "other", "ping": {}, "delegate_to": "h1"}]
    write_tasks(project, *tasks)
    run = project.playbook("site.yml", model=model).expect(0)
    assert [job.transport for job in run.jobs] == ["mitogen", "mitogen", "stock", "stock"]


@long
def test_a_temporary_folder_that_has_gone_is_made_again_and_none_is_left(scenario, sshd):
    project = scenario(sshd=sshd)
    copies = {"copy": {"content": "{{ item }}", "dest": "{{ scratch }}/file"}, "loop": ["a", "b", "c"]}
    tasks = [copies, {"shell": "rmdir {{ ansible_remote_tmp }}"}, copies, {"command": "ls {{ ansible_remote_tmp }}"}]
    write_tasks(project, *tasks)
    stock = agree(project, "site.yml", "-e", f"ansible_remote_tmp={project.scratch}/tmp").stock
    assert stock.results("command")["h1"]["stdout"] == ""


@long
def test_what_a_process_reads_only_at_its_start(scenario, machine):
    stock = agree_on(machine, scenario(), "surroundings.yml", env={"ANSIBLE_PIPELINING": True}).stock
    assert stock.results("setup")["h1"]["ansible_facts"]["ansible_nodename"] == "renamed"
    assert stock.results("locale")["h1"]["stdout"].split() == ["xx_XX.UTF-8"]
    assert stock.results("ciphers")["h1"]["first"] == "TLS_AES_128_CCM_SHA256"
    assert stock.total("ignored") == 1


@pytest.mark.long
def test_a_local_module_whose_time_runs_out_before_it_begins_never_runs(scenario):
    project = scenario()
    hook = project.write("slow/sitecustomize.py", "import time; time.sleep(3)")
    slow = {"environment": {"PYTHONPATH": str(hook.parent)}}
    tasks = [
        {"ping": {}},
        {"command": "touch {{ scratch }}/late", "timeout": 1, "ignore_errors": True, **slow},
        {"command": "sleep 1", **slow},
    ]
    write_tasks(project, *tasks)
    run = project.playbook("site.yml", model="pool").expect(0)
    assert (run.total("ignored"), run.report["transport_fallbacks"]) == (1, {})
    assert not (project.scratch / "late").exists()
