import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback

import psutil
import pytest

from ansible_myelin import run_in_fork
from tests.cli.agent.running import wait_until_ended
from tests.support.leftovers import title
from tests.support.run import wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper or process titles")


class TwoArguments(Exception):
    def __init__(self, host, port):
        super().__init__(f"{host}:{port}")
        self.port = port


class RefusesToLoad:
    def __reduce__(self):
        return int, ("not a number",)


def fail_with(error):
    raise error


def start_descendants(file):
    """A command, an orphan, and an orphan in a session of its own that ignores SIGTERM."""
    script = f"sleep 600 & echo $! >> {file}"
    subprocess.run(script, shell=True)
    subprocess.run(f"trap '' TERM; {script}", shell=True, start_new_session=True)
    pid = os.posix_spawnp("sleep", ["sleep", "600"], os.environ)
    with file.open("a") as pids:
        print(pid, file=pids)


def survivors(file):
    pids = [int(pid) for pid in file.read_text().split()]
    assert len(pids) == 3
    return [pid for pid in pids if psutil.pid_exists(pid)]


@pytest.mark.parametrize("value", [777, None, {"a": [1.5]}, ValueError, b"x" * 20_000_000], ids=type)
def test_value_comes_back(value):
    assert run_in_fork(lambda: value) == value


def test_child_is_another_process_with_its_own_memory():
    items = []
    assert run_in_fork(lambda: items.append(1) or os.getpid()) != os.getpid()
    assert items == []


@pytest.mark.parametrize(
    "error",
    [ValueError("bad"), SystemExit(777), MemoryError(), KeyboardInterrupt(), OSError(2, "gone"), TwoArguments("h", 22)],
    ids=repr,
)
def test_exception_is_raised_with_the_childs_traceback(error):
    with pytest.raises(type(error)) as caught:
        run_in_fork(lambda: fail_with(error))
    assert caught.value is not error
    assert (caught.value.args, vars(caught.value)) == (error.args, vars(error))
    assert getattr(caught.value, "code", None) == getattr(error, "code", None)
    assert "in fail_with" in "".join(traceback.format_exception(caught.value))


def test_failed_allocation():
    with pytest.raises(MemoryError):
        run_in_fork(lambda: bytearray(2**60))


@pytest.mark.parametrize(
    ("fn", "kind", "message"),
    [
        (threading.Lock, pickle.PicklingError, "the lock that fn returned cannot be pickled"),
        (RefusesToLoad, pickle.UnpicklingError, "fn returned cannot be unpickled"),
        (lambda: fail_with(KeyError(threading.Lock())), pickle.PicklingError, "the KeyError that fn raised cannot be"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), ChildProcessError, "killed by SIGKILL"),
        (lambda: os._exit(0), ChildProcessError, "fn did not return: its process exited with status 0"),
        (lambda: os.kill(os.getppid(), signal.SIGKILL) or time.sleep(600), ChildProcessError, "lost its keeper"),
        (3, TypeError, "fn must be callable"),
    ],
)
def test_missing_answer_is_explained(fn, kind, message):
    with pytest.raises(kind, match=message):
        run_in_fork(fn)


@pytest.mark.parametrize("options", [{"timeout": -1}, {"timeout": float("nan")}, {"title": "a\0b"}], ids=str)
def test_bad_option(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        run_in_fork(int, **options)


@linux_only
def test_title():
    assert run_in_fork(lambda: title(psutil.Process()), title="nightly run") == "nightly run"


@linux_only
def test_no_descendant_after_a_return(tmp_path):
    run_in_fork(lambda: start_descendants(tmp_path / "pids"))
    assert survivors(tmp_path / "pids") == []


@linux_only
def test_no_descendant_after_a_kill(tmp_path):
    with pytest.raises(ChildProcessError):
        run_in_fork(lambda: start_descendants(tmp_path / "pids") or os.kill(os.getpid(), signal.SIGKILL))
    assert survivors(tmp_path / "pids") == []


@linux_only
def test_no_descendant_after_a_timeout(tmp_path):
    def stubborn():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        start_descendants(tmp_path / "pids")
        time.sleep(600)

    with pytest.raises(TimeoutError, match="within 2 s"):
        run_in_fork(stubborn, timeout=2)
    assert survivors(tmp_path / "pids") == []


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_no_descendant_after_the_caller_is_signalled(tmp_path, number):
    source = f"""if True:
        import pathlib, signal, time
        from ansible_myelin import run_in_fork
        from {__name__} import start_descendants
        signal.signal(signal.SIGINT, signal.default_int_handler)
        run_in_fork(lambda: start_descendants(pathlib.Path({str(tmp_path / "pids")!r})) or time.sleep(600))
    """
    pids = tmp_path / "pids"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", source], env=environment, stderr=subprocess.DEVNULL) as caller:
        try:
            wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 3, "three pids")
        finally:
            caller.send_signal(number)
    for pid in pids.read_text().split():
        wait_until_ended(int(pid))


def test_callers_other_children_are_left_alone():
    with subprocess.Popen(["sh", "-c", "read line; exit 7"], stdin=subprocess.PIPE) as other:
        run_in_fork(int)
        assert other.poll() is None
    assert other.returncode == 7


def test_from_several_threads_and_nested():
    results = {}

    def call(number):
        results[number] = run_in_fork(lambda: run_in_fork(lambda: number * 2))

    threads = [threading.Thread(target=call, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {0: 0, 1: 2, 2: 4, 3: 6}


def test_child_has_the_callers_signal_mask():
    def blocked():
        return signal.pthread_sigmask(signal.SIG_BLOCK, ())

    assert run_in_fork(blocked) == blocked()


def test_each_process_runs_its_own_exit_handlers_and_output_appears_once(folder):
    result = folder.python("""
        import atexit, gc, weakref
        from ansible_myelin import run_in_fork

        def register(who):
            atexit.register(print, who, "handler")
            weakref.finalize(register, print, who, "finalizer")
            print(who, "output")

        register("parent")
        # A buffered file that only its exit handler keeps alive.
        file = open("buffered", "w")
        file.write("once")
        atexit.register(file.close)
        del file
        run_in_fork(lambda: register("child") or gc.collect())
    """)
    assert result.stdout.splitlines() == [
        *("parent output", "child output", "child finalizer", "child handler"),
        *("parent finalizer", "parent handler"),
    ]
    assert (folder.path / "buffered").read_text() == "once"
