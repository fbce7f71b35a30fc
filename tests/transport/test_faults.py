"""Something stops, resets or fills up. No wait is unbounded, no module is lost unbegun, and none runs twice."""

import contextlib
import os
import signal

import psutil
import pytest

from tests.support.leftovers import is_running
from tests.support.run import wait_until
from tests.transport.comparing import agree_on, write_tasks

long = pytest.mark.long
pipelining_or_not = pytest.mark.parametrize("pipelining", [True, pytest.param(False, marks=long)])
APPEND = {"name": "Append", "shell": "echo >> {{ scratch }}/ran"}


def on_controller(script):
    return {"shell": script, "delegate_to": "localhost", "vars": {"myelin_transport": "stock"}}


def login_under(sshd):
    """A command that prints the id of the newest login's Python."""
    return f"pgrep -n -P $(pgrep -n -P $(pgrep -n -P {sshd.pid}))"


def ran(project):
    return len((project.scratch / "ran").read_text())


@pipelining_or_not
def test_a_connection_that_is_found_reset_costs_no_job(scenario, sshd, relay, pipelining):
    project = scenario(sshd=sshd)
    # One worker's first job would take long enough for the connection to be tested.
    write_tasks(project, on_controller("true"), APPEND, APPEND, on_controller(f"touch {relay.folder}/forget"), APPEND)
    env = {"ANSIBLE_PIPELINING": pipelining}
    run = project.playbook("site.yml", "-e", f"ansible_port={relay.port}", model="pool", env=env).expect(0)
    assert (ran(project), run.jobs[-1].transport) == (3, "mitogen")


@pytest.mark.parametrize("retries", [0, pytest.param(1, marks=long)])
@pytest.mark.long_on_oldest
def test_a_module_that_was_running_when_its_connection_was_lost_runs_again_only_if_asked(scenario, sshd, retries):
    project = scenario(sshd=sshd)
    cut = f"echo >> {project.scratch}/ran; mkdir {project.scratch}/cut || exit 0; kill -9 $({login_under(sshd)})"
    write_tasks(project, {"shell": cut, "ignore_unreachable": True}, {"ping": {}})
    run = project.playbook("site.yml", model="pool", env={"ANSIBLE_SSH_RETRIES": retries}).expect(0)
    assert (ran(project), run.results("shell")["h1"].get("unreachable", False)) == (1 + retries, not retries)
    assert [job.transport for job in run.jobs] == ["mitogen", "mitogen"]


@long
@pytest.mark.parametrize("pause", [0, 4], ids=["just used", "quiet"])
@pytest.mark.parametrize("victim", ["login", "sshd"])
def test_a_stopped_login_or_sshd_costs_no_job(scenario, sshd, victim, pause):
    project = scenario(sshd=sshd)
    find = login_under(sshd) if victim == "login" else f"pgrep -n -P {sshd.pid}"
    stop = f"{find} > {project.scratch}/pid; kill -STOP $(cat {project.scratch}/pid); sleep {pause}"
    go_on = f"kill -CONT $(cat {project.scratch}/pid); sleep 2"
    write_tasks(project, on_controller("true"), APPEND, on_controller(stop), APPEND, on_controller(go_on))
    run = project.playbook("site.yml", model="pool", env={"ANSIBLE_TIMEOUT": 3}).expect(0)
    assert (ran(project), run.jobs[3].transport) == (2, "mitogen")


@long
def test_a_stopped_interpreter_costs_no_job(scenario, sshd):
    project = scenario(sshd=sshd)
    find = {"shell": "ps -o ppid= -p $PPID", "register": "parent"}
    write_tasks(project, find, on_controller("kill -STOP {{ parent.stdout }}"), APPEND, APPEND)
    run = project.playbook("site.yml", model="pool").expect(0)
    assert (ran(project), [job.transport for job in run.jobs[2:]]) == (2, ["cannot_become", "mitogen"])


@pytest.mark.parametrize("pipelining", [pytest.param(True, marks=long), False])
def test_listed_modules_share_a_warm_interpreter_and_others_run_in_their_own_python(scenario, sshd, pipelining):
    project = scenario(sshd=sshd)
    project.env |= {"ANSIBLE_PIPELINING": pipelining, "ANSIBLE_SSH_USETTY": False}
    write_tasks(project, {"shell": "ps -o ppid= -p $PPID", "loop": [1, 2]}, {"parent": {}, "loop": [1, 2]})
    run = project.playbook("site.yml", model="pool").expect(0)
    parents = [{each["stdout"] for each in run.results(task)["h1"]["results"]} for task in ("shell", "parent")]
    assert (list(map(len, parents)), run.report["transports"]) == ([1, 2], {"mitogen": 2, "stock": 0})
    assert [each["compiled"] for each in run.results("parent")["h1"]["results"]] == [[], []]


def readers_of(path):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [process.pid for each in process.open_files() if each.path == str(path)]
    return found


@pytest.mark.long_on_oldest
def test_ctrl_c_ends_a_module_that_has_a_terminal(scenario, sshd):
    project = scenario(sshd=sshd)
    # Sparse. Its checksum takes minutes.
    with open(large := project.scratch / "large", "w") as file:
        file.truncate(500 << 30)
    write_tasks(project, {"stat": {"path": str(large)}})
    running = project.start("ansible-playbook", "site.yml", model="pool", env={"ANSIBLE_PIPELINING": False})
    wait_until(lambda: readers_of(large), "the module to begin")
    (reader,) = readers_of(large)
    assert os.getsid(reader) == reader, "it is not a fork of a warm interpreter"
    os.killpg(running.process.pid, signal.SIGINT)
    running.wait()
    wait_until(lambda: not is_running(reader), "the module to end")
    large.unlink()


@long
@pytest.mark.parametrize("pipelining", [True, False])
def test_sudos_time_limit_is_for_each_module_and_ends_it(scenario, machine, pipelining):
    project = scenario()
    ignored = {"ignore_unreachable": True, "ignore_errors": True, "no_log": True}
    limit = {"dest": "/etc/sudoers.d/limit", "content": "Defaults log_output, command_timeout=8\n"}
    within = [{"copy": limit, "become": True}, {"command": "sleep 3", "loop": [1, 2, 3], "become": True}]
    # Without a terminal sudo ends only the shell, and stock's module runs on.
    beyond = [
        {"name": "Too long", "command": "sleep 987", "become": True, **ignored},
        {"name": "Ended", "shell": "sleep 1; ! pgrep -f 'sleep 98[7]'"},
    ]
    write_tasks(project, *within, *([] if pipelining else beyond))
    stock = agree_on(machine, project, "site.yml", env={"ANSIBLE_PIPELINING": pipelining}).stock
    assert stock.total("ignored") == int(not pipelining)


@long
@pytest.mark.parametrize("pipelining", [True, False])
def test_a_module_needs_no_more_temporary_room_than_in_stock(scenario, machine, pipelining):
    project = scenario()
    small = {"environment": {"TMPDIR": "/home/small"}}
    write_tasks(
        project,
        {"shell": "mkdir /home/small; mount -t tmpfs -o size=400k small /home/small", "become": True},
        {"setup": {"gather_subset": "min", "filter": "ansible_system"}, **small},
        {"ping": {}, **small},
    )
    agree_on(machine, project, "site.yml", env={"ANSIBLE_PIPELINING": pipelining})


# Holds back what a login says, once, when told to.
SLOW_SSH = """#!/usr/bin/python3
import os, subprocess, sys, time
if "cd / &&" not in sys.argv[-1]:
    os.execvp("ssh", ["ssh", *sys.argv[1:]])
ssh = subprocess.Popen(["ssh", *sys.argv[1:]], stdout=subprocess.PIPE)
while data := ssh.stdout.read1():
    if os.path.exists(flag := sys.argv[0] + ".hold"):
        os.unlink(flag)
        time.sleep(8)
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""


@long
def test_a_late_acknowledgement_costs_no_job(scenario, sshd):
    project = scenario(sshd=sshd)
    (program := project.write("slow_ssh", SLOW_SSH)).chmod(0o755)
    write_tasks(project, on_controller("true"), APPEND, APPEND, on_controller(f"touch {program}.hold"), APPEND)
    env = {"ANSIBLE_TIMEOUT": 4, "ANSIBLE_SSH_EXECUTABLE": str(program), "ANSIBLE_PIPELINING": True}
    run = project.playbook("site.yml", model="pool", env=env).expect(0)
    assert (ran(project), run.jobs[-1].transport, os.path.exists(f"{program}.hold")) == (3, "mitogen", False)
