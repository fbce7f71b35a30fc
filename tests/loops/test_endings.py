"""However a loop ends, no item runs twice and no process stays. The `leftovers` fixture checks the second."""

import os
import resource
import signal

import psutil
import pytest

from tests.loops.tools import forked_items, write_play
from tests.support.project import MODELS
from tests.support.run import read, wait_until

long = pytest.mark.long
SOME_MODELS = ["pool", *(pytest.param(model, marks=long) for model in MODELS[1:])]
# Each item notes its command's pid, and all but the first wait.
WAITING = {
    "name": "wait",
    "raw": "echo $$ >> {{ scratch }}/{{ item }}; exec sleep {{ 600 if item else 0 }}",
    "loop": [0, 1, 2],
}
SCARCE = """
    import errno, psutil
    from ansible.plugins.callback import CallbackBase
    from ansible_myelin import _native

    def fork(title, fork=_native.fork):
        if len(psutil.Process().children()) >= %d:
            raise OSError(errno.EAGAIN, "Resource temporarily unavailable")
        return fork(title)

    _native.fork = fork

    class CallbackModule(CallbackBase):
        pass
"""


def start_waiting(project, model, task=WAITING, **how):
    """Gives the run, and the commands of the items that wait."""
    write_play(project, task, forks=3)
    running = project.start("ansible-playbook", "site.yml", model=model, **how)
    pids = [wait_until(lambda item=item: read(project.scratch / item).strip(), "an item") for item in "12"]
    return running, [psutil.Process(int(pid)) for pid in pids]


def item_of(command):
    return next(each for each in command.parents() if " ".join(each.cmdline()).startswith("myelin: item"))


def await_end(processes):
    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(is_gone, processes)), "the items to end", 20)


@pytest.mark.parametrize("model", SOME_MODELS)
def test_a_dead_process_fails_its_item_alone(make_loops, model):
    project = make_loops()
    task = WAITING | {"no_log": "{{ item == 2 }}", "register": "all"}
    running, commands = start_waiting(project, model, task)
    for command in reversed(commands):
        item_of(command).kill()
    run = running.wait().expect(2)
    await_end(commands)
    events = [event for event in run.events if "item" in event["event"]]
    assert [event["event"] for event in events] == ["runner_item_on_ok", *["runner_item_on_failed"] * 2]
    first, second, third = (event["result"] for event in events)
    assert (first["rc"], second["item"]) == (0, 1)
    assert "was killed by SIGKILL" in second["msg"]
    assert "censored" in third
    assert [len(read(project.scratch / item).split()) for item in "012"] == [1, 1, 1]


@pytest.mark.parametrize("mitogen", [False, pytest.param(True, marks=long)])
@pytest.mark.parametrize("model", SOME_MODELS)
def test_a_timeout_ends_each_item_that_takes_too_long(make_loops, model, mitogen):
    running, commands = start_waiting(make_loops(), model, WAITING | {"timeout": 4}, mitogen=mitogen)
    results = running.wait().expect(2).results("wait")["h1"]["results"]
    await_end(commands)
    assert ["time" in each.get("msg", "").lower() for each in results] == [False, True, True]


@pytest.mark.parametrize("victim", ["terminal", *(pytest.param(each, marks=long) for each in ("controller", "job"))])
@pytest.mark.parametrize("model", SOME_MODELS)
def test_items_end_with_the_run_or_their_job(make_loops, model, victim):
    running, commands = start_waiting(make_loops(), model)
    items = list(map(item_of, commands))
    if victim == "terminal":
        os.killpg(running.pid, signal.SIGINT)
    else:
        os.kill(running.pid if victim == "controller" else items[0].ppid(), signal.SIGKILL)
    assert running.wait().exit_code != 0
    await_end(items + commands)


@long
def test_fewer_items_run_under_a_limit_on_open_files(make_loops):
    project = make_loops(2)
    write_play(project, {"name": "many", "raw": "sleep 0.5", "loop": list(range(25))}, forks=25)
    run = project.playbook(
        "site.yml", model="pool", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    )
    assert forked_items(run.expect(0)) == {"many": set(range(25))}
    assert " ".join(run.stderr.split()).count("asks, because of the limit of 64 open files") == 1


@long
@pytest.mark.parametrize(
    ("room", "loops"), [(0, {"side_by_side": 0, "in_order": 1}), (2, {"side_by_side": 1, "in_order": 0})]
)
def test_each_item_runs_once_when_forks_fail(make_loops, room, loops):
    """Root is exempt from the limit on processes, so a callback plugin stands in for it."""
    project = make_loops()
    project.write("callback_plugins/scarce.py", SCARCE % room)
    write_play(project, {"raw": "echo {{ item }} >> {{ scratch }}/ran; sleep 1", "loop": list(range(5))}, forks=5)
    env = {"ANSIBLE_CALLBACK_PLUGINS": project.folder / "callback_plugins"}
    run = project.playbook("site.yml", model="pool", env=env).expect(0)
    assert sorted(read(project.scratch / "ran").split()) == list("01234")
    assert run.report["loops"] == loops
    assert ("Myelin runs fewer items at once" in run.stderr) == bool(room)
