"""What a task, a start-up file or another user may do to the transport's files and processes."""

import os

import pytest

from ansible_myelin._mitogen.target import ledger
from tests.transport.comparing import agree_on, write_tasks

long = pytest.mark.long
AS_ROOT = {"vars": {"ansible_user": "root"}}


def outputs(machine, project, *tasks, pipelining=True):
    """Gives stock's output for a task's name, once Myelin has agreed."""
    write_tasks(project, *tasks)
    env = {"ANSIBLE_PIPELINING": pipelining, "ANSIBLE_TIMEOUT": 4}
    stock = agree_on(machine, project, "site.yml", env=env).stock
    return lambda name: stock.results(name)["h1"]["stdout"]


@long
def test_a_script_is_not_written_once_another_user_has_it(scenario, machine):
    name, become = "Look [cannot_become]", {"become": True, "become_user": "bob"}
    look = "grep -c '_mye[l]in. in globals' $(xargs -0 -n1 </proc/$PPID/cmdline | tail -1) || true"
    task = {"name": name, "shell": look, **become, **AS_ROOT}
    assert outputs(machine, scenario(), task, pipelining=False)(name) == "0"


def signalling(signal, names):
    """To ann's processes of those names, on this machine alone."""
    find = f"pgrep --ns $$ --nslist uts -u ann -x '{names}'"
    return {"name": "Signal", "shell": f"for p in $({find}); do kill -{signal} $p; done; sleep 1", "become": True}


@long
def test_a_task_that_stops_its_login_returns(scenario, machine):
    outputs(machine, scenario(), signalling("STOP", "python3|myelin"), {"ping": {}})


@long
def test_a_task_that_stops_its_interpreter_returns(scenario, machine):
    stop = "p=$(($(ps -o ppid= -p $PPID))); if grep -qxE 'python3|myelin' /proc/$p/comm; then kill -STOP $p; fi"
    outputs(machine, scenario(), {"shell": stop}, {"ping": {}})


@long
def test_a_task_that_kills_the_users_pythons_spares_the_login(scenario, machine):
    name = {"name": "Name", "shell": "cat /proc/$PPID/comm"}
    assert outputs(machine, scenario(), name, signalling("TERM", "python3"))("Name") == "python3"


@long
@pytest.mark.parametrize("line", ["exec 9>~/lock; flock -w 2 9 || exit 7", "renice -n 19 $$", "ionice -c3 -p $$"])
def test_what_a_start_up_file_did_to_one_shell_is_not_kept(scenario, machine, line):
    outputs(
        machine,
        scenario(),
        {"shell": f"echo '{{ {line}; }} >/dev/null' >/home/ann/.bashrc", **AS_ROOT},
        {"name": "Undo [session]", "shell": ": >~/.bashrc"},
        {"name": "Look [session]", "shell": "nice; ionice"},
    )


@long
def test_no_interpreter_holds_a_copied_program_or_a_mount_namespace(scenario, machine):
    make = {"command": "/usr/bin/python3 -m venv --copies --without-pip /usr/local/v", "become": True}
    cold = {"name": "Use [cannot_become]", "ping": {}}
    outputs(
        machine,
        scenario(),
        {"command": "mount -t tmpfs -o mode=755 tmpfs /usr/local", "become": True},
        make,
        {**cold, "vars": {"ansible_python_interpreter": "/usr/local/v/bin/python3"}},
        make,
        {**cold, "become": True, "vars": {"ansible_become_exe": "sudo unshare --mount sudo"}},
    )


@long
def test_a_fork_has_a_new_pythons_preloads_zone_and_io_priority(scenario, machine):
    zone = {"become": True, "environment": {"TZ": ":/etc/localtime"}}
    hour = "(seen.start[11:13] | int - seen.stdout | int) % 24"
    output = outputs(
        machine,
        scenario(),
        {"command": "ionice", "become": True, "vars": {"ansible_become_exe": "ionice -c3 sudo"}},
        {"name": "Priority", "command": "ionice", "become": True},
        {"command": "ln -sf /usr/share/zoneinfo/Asia/Tokyo /etc/localtime", **zone},
        # The hour may turn between the two.
        {"shell": "date +%H", "register": "seen", "no_log": True, "failed_when": f"{hour} not in [0, 23]", **zone},
        {"shell": "ls /usr/lib/*/libacl.so.1 >/etc/ld.so.preload", "become": True},
        {"name": "Preloaded", "shell": "grep -om1 libacl /proc/$PPID/maps", "become": True},
    )
    assert output("Priority") != "idle" and output("Preloaded") == "libacl"


@long
def test_a_connection_keeps_the_home_that_it_began_with(scenario, machine):
    move = {"command": "sed -i 1s,:/root:,:/home:, /etc/passwd", **AS_ROOT}
    assert outputs(machine, scenario(), move, {"name": "Where", "command": "pwd", **AS_ROOT})("Where") == "/root"


@pytest.mark.parametrize("kind", ["fifo", "symlink", "link", "foreign"])
def test_only_a_file_of_ones_own_is_taken_for_a_ledger(tmp_path, kind):
    path, other = tmp_path / "ledger", tmp_path / "other"
    other.touch()
    if kind == "fifo":
        os.mkfifo(path)
    elif kind != "foreign":
        getattr(os, kind)(other, path)
    elif os.geteuid():
        pytest.skip("needs root")
    else:
        path.touch()
        os.chown(path, 1, 1)
    own = object.__new__(ledger.Ledger)
    own.path = str(path)
    assert (own.note("request"), ledger.take_over(own.path)) == (False, None)
    assert path.exists() and not other.read_text()
