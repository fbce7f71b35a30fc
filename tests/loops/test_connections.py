"""Many items on one host, whose sshd has the default limits."""

import json
import os
import shutil

import pytest

from tests.differential.harness import compare
from tests.loops.tools import forked_items, lanes_of_loops, meeting, write_play
from tests.support.sshd import Sshd

long = pytest.mark.long
WAYS = {"ssh": {}, "transport": {"env": {"MYELIN_TRANSPORT": "mitogen"}}, "strategy": {"mitogen": True}}


class DefaultSshd(Sshd):
    def command(self, program, config):
        return [*super().command(program, config), "-o", "MaxSessions=10", "-o", "MaxStartups=10:30:100"]


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with DefaultSshd(tmp_path_factory.mktemp("sshd"), "/usr/bin/python3") as server:
        yield server


def how(way):
    if way != "ssh":
        pytest.importorskip("mitogen")
    return WAYS[way]


def run_meeting(project, sshd, task, around=(), **options):
    """Gives the run, and how often it logged in."""
    before = len(sshd.log.read_text())
    write_play(project, *around, task, *around, forks=30)
    run = project.playbook("site.yml", model="pool", **options).expect(0)
    log = sshd.log.read_text()[before:]
    assert "no more sessions" not in log
    assert "MaxStartups" not in log
    for result in run.results("meet").values():
        assert [each["stdout"].strip() for each in result["results"]] == list(map(str, range(len(task["loop"]))))
        assert not any("socket" in each["stderr"].lower() for each in result["results"])
    return run, log.count("Accepted publickey")


def test_thirty_items_share_four_logins(make_loops, sshd):
    assert run_meeting(make_loops(sshd=sshd), sshd, meeting(30))[1] == 4


@long
def test_a_few_items_log_in_once(make_loops, sshd):
    assert run_meeting(make_loops(sshd=sshd), sshd, meeting(8, "command"))[1] == 1


@long
@pytest.mark.parametrize("path", [None, "%(directory)s/%%k"])
def test_hosts_that_share_a_server_share_its_limits(make_loops, sshd, path):
    run_meeting(make_loops(2, sshd=sshd), sshd, meeting(20), env={"ANSIBLE_SSH_CONTROL_PATH": path})


@long
def test_items_take_turns_where_ssh_shares_no_connection(make_loops, sshd):
    task = {"name": "meet", "raw": "echo {{ item }}", "loop": list(range(30))}
    assert run_meeting(make_loops(sshd=sshd), sshd, task, env={"ANSIBLE_SSH_ARGS": "-o ControlMaster=no"})[1] == 30


@long
def test_thirty_modules_without_pipelining(make_loops, sshd):
    run_meeting(make_loops(sshd=sshd), sshd, meeting(30, "command"), env={"ANSIBLE_PIPELINING": False})


@long
@pytest.mark.parametrize("way", ["transport", "strategy"])
def test_thirty_items_by_mitogen(make_loops, sshd, way):
    """The worker has a link to the mux before the loop, which it must still have afterwards."""
    run, logins = run_meeting(make_loops(sshd=sshd), sshd, meeting(30, "command"), [{"ping": {}}], **how(way))
    assert (logins, len({job.pid for job in run.jobs})) == (1, 1)
    assert way != "transport" or [job.transport for job in run.jobs] == ["mitogen"] * 3


@pytest.mark.parametrize("way", WAYS)
@long
def test_the_first_item_finds_the_interpreter_for_all(make_loops, sshd, way):
    project = make_loops(sshd=sshd)
    inventory = json.loads((project.folder / "inventory.json").read_text())
    inventory["all"]["hosts"]["h1"]["ansible_python_interpreter"] = "auto"
    project.write("inventory.json", json.dumps(inventory))
    write_play(
        project, {"name": "ping", "ping": {"data": "{{ item }}"}, "loop": [0, 1, 2], "when": "item > 0"}, forks=3
    )
    for run in compare(project, "site.yml", "-v", models=["pool"], **how(way)).myelin.values():
        has_facts = ["ansible_facts" in each for each in run.results("ping")["h1"]["results"]]
        # Mitogen repeats the fact for each new connection.
        assert has_facts == [False, True, False] or (way, has_facts) == ("strategy", [False, True, True])
        assert forked_items(run) == {"ping": {1, 2}}


@long
@pytest.mark.parametrize("way", WAYS)
def test_a_timeout_on_the_target_holds_up_no_other_item(make_loops, sshd, way):
    project = make_loops(sshd=sshd)
    # The command outlives its item on the target, as in stock, so the last task lets it end.
    meet = {"name": "meet", "command": "{{ playbook_dir }}/meet {{ scratch }} {{ item }} {{ item }}", "loop": [4, 1, 2]}
    limit = {"timeout": "{{ 10 if item == 4 else 100 }}", "ignore_errors": True}
    write_play(project, meet | limit, {"command": "mkdir {{ scratch }}/last"}, forks=3)
    results = project.playbook("site.yml", model="pool", **how(way)).expect(0).results("meet")["h1"]["results"]
    assert [each.get("stdout") for each in results] == [None, "1", "2"]


@long
@pytest.mark.parametrize("way", WAYS)
def test_stocks_results_over_ssh(make_loops, sshd, way):
    project = make_loops(2, sshd=sshd)
    # Only root needs no password to become itself.
    become = ["--become"] if os.geteuid() == 0 and shutil.which("sudo") else []
    options = how(way)
    # A socket for each host, since the loser of a race for a shared one says so.
    env = {"ANSIBLE_BECOME_ALLOW_SAME_USER": True, "ANSIBLE_SSH_CONTROL_PATH": "%(directory)s/%%k"}
    options = options | {"env": env | options.get("env", {})}
    for run in compare(
        project, "side_by_side.yml", "-v", "--diff", *become, lanes=lanes_of_loops, **options
    ).myelin.values():
        assert run.report["loops"] == {"side_by_side": 15, "in_order": 0}


@long
def test_an_unlisted_connection_ends_the_forking(make_loops):
    project = make_loops()
    project.write(
        "connection_plugins/own.py",
        "from ansible.plugins.connection.local import DOCUMENTATION, Connection as Local\n"
        "class Connection(Local):\n    pass\n",
    )
    own = {"ansible_connection": "{{ item }}"}
    write_play(
        project, {"name": "raw [any lane]", "raw": "true", "loop": ["local", "own", "local"], "vars": own}, forks=3
    )
    for run in compare(project, "site.yml", models=["pool"]).myelin.values():
        assert run.report["loops_in_order"] == {"connection": 1}
        assert forked_items(run) == {"raw [any lane]": {0}}
