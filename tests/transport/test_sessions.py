"""Whatever sshd or ssh would do for each session is not got round."""

import json

import pytest

from benches.playbook import WORKLOADS
from tests.transport.comparing import agree, agree_on, write_tasks

long = pytest.mark.long
FORCED = {
    "plain": 'echo >>/home/ann/log; eval "$SSH_ORIGINAL_COMMAND"',
    "hidden": 'echo >>/home/ann/log; c=$SSH_ORIGINAL_COMMAND; unset SSH_ORIGINAL_COMMAND; exec bash -c "$c"',
}


@pytest.mark.parametrize("kind", ["hidden", pytest.param("plain", marks=long)])
@pytest.mark.long_on_oldest
def test_a_forced_command_sees_each_module(scenario, machine, kind):
    project = scenario()
    machine.options = ("-o", f"ForceCommand={FORCED[kind]}")
    count = "wc -l <log; : >log"
    write_tasks(project, {"name": "Empty [session]", "shell": ": >log"}, {"name": "Count [session]", "shell": count})
    assert agree_on(machine, project, "site.yml").stock.results("Count [session]")["h1"]["stdout"] == "1"


@long
def test_a_shell_that_records_sessions_sees_each_module(scenario, machine):
    project = scenario()
    recorder = {"dest": "/home/record", "mode": "0755", "content": '#!/bin/sh\necho >>~/log; exec bash "$@"\n'}
    as_root = {"vars": {"ansible_user": "root"}}
    write_tasks(
        project,
        {"copy": recorder, **as_root},
        {"command": "/usr/sbin/usermod --shell /home/record ann", **as_root},
        {"name": "Empty [session]", "shell": ": >log"},
        {"name": "Count [session]", "shell": "wc -l <log"},
    )
    assert agree_on(machine, project, "site.yml").stock.results("Count [session]")["h1"]["stdout"] == "1"


@long
def test_a_terminal_that_sshd_refuses_is_not_made(scenario, machine):
    project = scenario()
    machine.options = ("-o", "PermitTTY=no")
    write_tasks(project, {"name": "Ask [terminal]", "shell": "test -t 0", "ignore_errors": True})
    agree_on(machine, project, "site.yml", env={"ANSIBLE_PIPELINING": False}, exit_codes=(0, 4))


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        ("-o ControlMaster=no", "unshared"),
        pytest.param("-o ControlMaster=auto -o ControlPersist=60 -o ControlPath={temp}/%p", "mitogen", marks=long),
    ],
    ids=["unshared", "shared by port"],
)
@pytest.mark.long_on_oldest
def test_a_change_to_sshs_settings_is_followed(scenario, sshd, machine, leftovers, arguments, key):
    project = scenario(sshd=sshd)
    settings = project.write("ssh_config", f"Port {sshd.port}\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null")
    project.write("other.yml", "{ansible_port: null, ansible_user: root}")
    ask = {"name": f"Ask [{key}]", "shell": "echo $MACHINE", "register": "seen"}
    with machine:
        change = f"sed -i s/{sshd.port}/{machine.port}/ {settings}"
        write_tasks(
            project,
            {**ask, "failed_when": "seen.stdout != ''"},
            {"command": change, "delegate_to": "localhost"},
            {**ask, "failed_when": "seen.stdout != '1'"},
        )
        options = f"-F {settings} -i {machine.key} -o LogLevel=ERROR {arguments.format(temp=leftovers.temp)}"
        own = ("-e", "@other.yml", "-e", "ansible_ssh_common_args=")
        agree(project, "site.yml", *own, env={"ANSIBLE_SSH_ARGS": options})


@long
def test_the_shared_connection_expires_as_in_stock(scenario, machine):
    project = scenario()
    write_tasks(
        project,
        {"user": {"name": "ann", "groups": "users"}, "become": True},
        {"name": "Wait [none]", "pause": {"seconds": 8}, "no_log": True},
        {"name": "ann has no process", "shell": "! pgrep -u ann -r R,S,D", "vars": {"ansible_user": "root"}},
        {"name": "Groups", "command": "id -Gn"},
    )
    env = {"ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=4"}
    assert agree_on(machine, project, "site.yml", env=env).stock.results("Groups")["h1"]["stdout"] == "ann users"


@pytest.mark.parametrize("pipelining", [True, pytest.param(False, marks=long)])
@pytest.mark.long_on_oldest
def test_round_trips(scenario, sshd, relay, pipelining):
    project = scenario(sshd=sshd)
    arguments = "-e", f"counter={relay.folder} ansible_port={relay.port}"
    project.playbook(
        WORKLOADS / "round_trips.yml", *arguments, model="pool", env={"ANSIBLE_PIPELINING": pipelining}
    ).expect(0)
    counts = json.loads((relay.folder / "counts.json").read_text())
    # ssh's own messages, and the test of a quiet connection, add one now and then.
    assert {task: int(count) for task, count in counts.items()} == {"command": 1, "unchanged": 2, "changed": 2}
