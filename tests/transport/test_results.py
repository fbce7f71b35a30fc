"""`transport = mitogen` gives the results of stock Ansible without Mitogen."""

import json
import socket

import pytest

from tests.support.project import MODELS
from tests.transport.comparing import agree, agree_on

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


@long
def test_accounts_and_environments_that_change(scenario, machine):
    stock = agree_on(machine, scenario(), "accounts.yml").stock
    shown = {"bob": "bob", "bob in a group": "bob users", "own environment": "yes", "after the reset": "ann users"}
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
        "ssh", f'#!/bin/sh\necho >> {calls}\ncase "$*" in *"{refuses}"*) exit 1;; esac\nexec ssh "$@"'
    )
    script.chmod(0o755)
    project.env["ANSIBLE_SSH_EXECUTABLE"] = script
    return lambda: len(calls.read_text())


def test_an_unreachable_host_is_tried_once_and_gives_stocks_message(scenario, sshd):
    project = scenario(sshd=sshd)
    calls = counting_ssh(project)
    project.write("site.yml", "[{hosts: all, gather_facts: false, tasks: [{name: 'Ping [not_reached]', ping: {}}]}]")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agree(project, "site.yml", "-e", f"ansible_port={closed.getsockname()[1]}", exit_codes=[4])
    assert calls() == 2


def test_a_host_on_which_mitogen_cannot_start_is_stocks_from_then_on(scenario, sshd):
    project = scenario(sshd=sshd)
    calls = counting_ssh(project, refuses="zlib")
    task = {"name": "Append [cannot_start]", "shell": "echo >> {{ scratch }}/ran"}
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task] * 3}]))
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
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    run = project.playbook("site.yml", model=model).expect(0)
    assert [job.transport for job in run.jobs] == ["mitogen", "mitogen", "stock", "stock"]


@long
def test_a_temporary_folder_that_has_gone_is_made_again_and_none_is_left(scenario, sshd):
    project = scenario(sshd=sshd)
    copies = {"copy": {"content": "{{ item }}", "dest": "{{ scratch }}/file"}, "loop": ["a", "b", "c"]}
    tasks = [copies, {"shell": "rmdir {{ ansible_remote_tmp }}"}, copies, {"command": "ls {{ ansible_remote_tmp }}"}]
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    stock = agree(project, "site.yml", "-e", f"ansible_remote_tmp={project.scratch}/tmp").stock
    assert stock.results("command")["h1"]["stdout"] == ""


@long
def test_a_lost_connection_costs_only_the_module_that_was_running(scenario, sshd):
    project = scenario(sshd=sshd)
    # Up to the nearest Mitogen that is not the kept Python.
    cut = "p=$$; until grep -qa '(mitogen:' /proc/$p/cmdline; do p=$(ps -o ppid= -p $p | tr -d ' '); done; kill -9 $p"
    project.write("cut.sh", f"echo >> {project.scratch}/ran; {cut}; sleep 1")
    tasks = [{"command": "sh {{ playbook_dir }}/cut.sh", "ignore_unreachable": True}, {"ping": {}}]
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    run = project.playbook("site.yml", model="pool").expect(0)
    assert run.results("command")["h1"]["unreachable"]
    assert (project.scratch / "ran").read_text() == "\n"
    assert [job.transport for job in run.jobs] == ["mitogen", "mitogen"]


@long
def test_what_a_process_reads_only_at_its_start(scenario, machine):
    stock = agree_on(machine, scenario(), "surroundings.yml", env={"ANSIBLE_PIPELINING": True}).stock
    assert stock.results("setup")["h1"]["ansible_facts"]["ansible_nodename"] == "renamed"
    assert stock.results("locale")["h1"]["stdout"].split() == ["xx_XX.UTF-8"]
    assert stock.results("ciphers")["h1"]["first"] == "TLS_AES_128_CCM_SHA256"
    assert stock.total("ignored") == 1


@long
@pytest.mark.parametrize("ending", ["silence", "reset"])
def test_a_connection_that_died_while_idle_costs_no_job(scenario, sshd, ending):
    project = scenario(sshd=sshd)
    # Up to the process of this test's sshd that serves the connection.
    find = f"p=$$; while q=$(ps -o ppid= -p $p | tr -d ' '); [ $q != {sshd.pid} ]; do p=$q; done; echo $p"
    end = "kill -9 {{ server.stdout }}"
    later = f"(sleep 2; {end}) >/dev/null 2>&1 &" if ending == "reset" else ""
    tasks = [
        {"shell": find, "register": "server"},
        {"shell": "kill -STOP {{ server.stdout }}; sleep 3; " + later, "delegate_to": "localhost"},
        {"shell": "echo >> {{ scratch }}/ran"},
        {"shell": end if ending == "silence" else "true", "delegate_to": "localhost"},
    ]
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    run = project.playbook("site.yml", model="pool", env={"ANSIBLE_TIMEOUT": 3 if ending == "silence" else 20})
    assert [job.transport for job in run.expect(0).jobs] == ["mitogen"] * 4
    assert (project.scratch / "ran").read_text() == "\n"


def test_a_local_module_whose_time_runs_out_before_it_begins_never_runs(scenario):
    project = scenario()
    # Only the kept interpreter is started with the task's environment.
    hook = project.write("slow/sitecustomize.py", "import time; time.sleep(3)")
    slow = {"environment": {"PYTHONPATH": str(hook.parent)}}
    tasks = [
        {"ping": {}},
        {"command": "touch {{ scratch }}/late", "timeout": 1, "ignore_errors": True, **slow},
        {"command": "sleep 1", **slow},
    ]
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    run = project.playbook("site.yml", model="pool").expect(0)
    assert (run.total("ignored"), run.report["transport_fallbacks"]) == (1, {})
    assert not (project.scratch / "late").exists()
