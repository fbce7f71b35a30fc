import os
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from ansible_myelin import ResultQueue, Spawner
from tests.native.processes import PATIENCE, eventually, has_ended, isolated, run_python, sleep_for_ever


def value_in_child(function, **options):
    queue = ResultQueue()
    writer = queue.writer()
    assert Spawner().spawn(lambda: writer.put(function()), **options).wait(PATIENCE) == 0
    return queue.get(0)


@isolated
def test_the_status_says_how_the_child_ended():
    endings = [
        (lambda: "ignored", 0),
        (sys.exit, 0),
        (lambda: sys.exit(7), 7),
        (lambda: sys.exit("a message"), 1),
        (lambda: 1 / 0, 1),
        (lambda: os._exit(9), 9),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), -signal.SIGKILL),
    ]
    for body, status in endings:
        child = Spawner().spawn(body)
        assert (child.wait(PATIENCE), child.wait(0)) == (status, status)
        assert not psutil.pid_exists(child.pid)


@isolated
def test_a_wait_that_times_out_leaves_the_child_running():
    child = Spawner().spawn(sleep_for_ever)
    with pytest.raises(TimeoutError, match=str(child.pid)):
        child.wait(0.05)
    assert psutil.Process(child.pid).ppid() == os.getpid()
    os.kill(child.pid, signal.SIGTERM)
    assert child.wait() == -signal.SIGTERM


@isolated
def test_fork_hooks_run_once_on_each_side():
    calls = []
    os.register_at_fork(
        before=lambda: calls.append("before"),
        after_in_parent=lambda: calls.append("parent"),
        after_in_child=lambda: calls.append("child"),
    )
    assert value_in_child(lambda: calls) == ["before", "child"]
    assert calls == ["before", "parent"]


@isolated
def test_a_start_up_error_is_raised_in_the_parent(tmp_path):
    def prepare():
        raise RuntimeError("no disk")

    with pytest.raises(ChildProcessError, match="could not start: RuntimeError: no disk"):
        Spawner()._spawn((tmp_path / "ran").touch, title=None, prepare=prepare)
    assert not (tmp_path / "ran").exists()
    assert not psutil.Process().children()


@isolated
def test_a_child_that_dies_while_starting_is_an_error():
    os.register_at_fork(after_in_child=lambda: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(ChildProcessError, match="ended before it was ready, killed by signal 9"):
        Spawner().spawn(sleep_for_ever)
    assert not psutil.Process().children()


@isolated
def test_a_child_that_exits_while_starting_gives_its_status():
    with pytest.raises(ChildProcessError, match="ended before it was ready, with exit status 3"):
        Spawner()._spawn(sleep_for_ever, title=None, prepare=lambda: os._exit(3))


@isolated
def test_bad_arguments_are_refused_before_the_fork():
    with pytest.raises(TypeError, match="must be callable"):
        Spawner().spawn("ls")
    with pytest.raises(ValueError, match="NUL"):
        Spawner().spawn(print, title="a\0b")
    assert not psutil.Process().children()


def spin_without_releasing_the_gil():
    sum(range(10**15))


@pytest.mark.parametrize("body", [sleep_for_ever, spin_without_releasing_the_gil])
@isolated
def test_a_killed_parent_takes_its_child_and_the_childs_command(body):
    queue = ResultQueue()
    writer = queue.writer()

    def child():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        writer.put([os.getpid(), subprocess.Popen(["sleep", "600"]).pid])
        body()

    parent = Spawner().spawn(lambda: Spawner().spawn(child).wait())
    pids = queue.get(PATIENCE)
    assert not any(map(has_ended, pids))
    os.kill(parent.pid, signal.SIGKILL)
    assert eventually(lambda: all(map(has_ended, pids)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@isolated
def test_a_killed_parent_takes_a_child_that_is_stopped():
    queue = ResultQueue()
    writer = queue.writer()

    def parent():
        # In a session of its own, the child gets no SIGCONT for being in an orphaned group.
        child = Spawner()._spawn(sleep_for_ever, title=None, prepare=os.setsid)
        child._signal(signal.SIGSTOP)
        writer.put(child.pid)
        child.wait()

    doomed = Spawner().spawn(parent)
    pid = queue.get(PATIENCE)
    assert eventually(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
    doomed._signal(signal.SIGKILL)
    assert eventually(lambda: has_ended(pid))


@isolated
def test_a_child_outlives_the_thread_that_forked_it():
    children = []
    thread = threading.Thread(target=lambda: children.append(Spawner().spawn(sleep_for_ever)))
    thread.start()
    thread.join()
    assert eventually(lambda: psutil.Process().num_threads() == 1)
    with pytest.raises(TimeoutError):
        children[0].wait(0.5)


@isolated
def test_a_title_names_the_child_alone():
    before = psutil.Process().cmdline()
    child = Spawner().spawn(sleep_for_ever, title="myelin worker")
    assert Path(f"/proc/{child.pid}/cmdline").read_bytes().rstrip(b"\0") == b"myelin worker"
    assert psutil.Process(child.pid).name() == "myelin worker"
    assert psutil.Process().cmdline() == before


@isolated
def test_a_long_title_leaves_the_environment_intact():
    def environment():
        return subprocess.check_output(["env"])

    assert value_in_child(environment, title="long " * 100_000) == environment()


@isolated
def test_other_peoples_children_are_not_reaped():
    other = subprocess.Popen(["sh", "-c", "exit 5"])
    assert eventually(lambda: has_ended(other.pid))
    Spawner().spawn(sleep_for_ever)
    assert Spawner().spawn(lambda: None).wait(PATIENCE) == 0
    assert os.waitstatus_to_exitcode(os.waitpid(other.pid, 0)[1]) == 5


@isolated
def test_a_forgotten_child_does_not_stay_a_zombie():
    pid = Spawner().spawn(sleep_for_ever).pid
    os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: has_ended(pid) and psutil.Process(pid).num_threads() == 1)
    Spawner().spawn(lambda: None).wait(PATIENCE)
    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize("ending", ["pass", "raise SystemExit(3)", "raise ValueError", "raise KeyboardInterrupt"])
def test_a_child_never_returns_into_its_parents_stack(ending):
    status, output = run_python(f"""
        import atexit, os, sys
        from ansible_myelin import Spawner

        def body():
            sys.stderr = open(os.devnull, "w")
            os.dup2(sys.stderr.fileno(), 2)
            {ending}

        atexit.register(os.write, 1, b"atexit ")
        try:
            Spawner().spawn(body).wait()
        except BaseException:
            os.write(1, b"except ")
        finally:
            os.write(1, b"finally ")
    """)
    assert (status, output) == (0, "finally atexit ")


def test_buffered_output_appears_exactly_once():
    status, output = run_python("""
        from ansible_myelin import Spawner

        print("parent", end=" ")
        Spawner().spawn(lambda: print("child", end=" ")).wait()
        print("end", end="")
    """)
    assert (status, output) == (0, "parent child end")


def test_a_childs_exception_is_printed():
    status, output = run_python("""
        from ansible_myelin import Spawner

        Spawner().spawn(lambda: int("seven")).wait()
    """)
    assert status == 0
    assert "ValueError: invalid literal" in output


@isolated
def test_the_soft_limit_on_open_files_is_raised_to_the_hard_one():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 512))
    Spawner()
    assert resource.getrlimit(resource.RLIMIT_NOFILE) == (512, 512)
